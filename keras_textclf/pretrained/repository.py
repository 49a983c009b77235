"""The files of a Hugging Face checkpoint, from a folder or from the Hub."""

import json
import os
from pathlib import Path
from typing import Any

from keras_textclf.errors import InputError, require
from keras_textclf.files import PathLike

HUB_PREFIX = "hf://"
_NOT_FOUND = (401, 403, 404)


class Folder:
    def __init__(self, name: str) -> None:
        self.name = name

    def find(self, file: str) -> Path | None:
        path = Path(self.name, file)
        return path if path.is_file() else None

    def missing(self, file: str) -> InputError:
        return InputError(f"it has no {file}")

    def get(self, file: str) -> Path:
        if path := self.find(file):
            return path
        raise self.missing(file)

    def json(self, file: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        path = self.find(file)
        return json.loads(path.read_bytes()) if path else {}


class HubRepository(Folder):
    """Downloads each file into the Hub's cache when it is first asked for."""

    def __init__(self, name: str) -> None:
        super().__init__(HUB_PREFIX + name)
        self._hub = require("huggingface_hub", "bert")
        self._repository, _, self._revision = name.partition("@")
        self._unreachable = False

    def find(self, file: str) -> Path | None:
        errors = require("huggingface_hub.errors", "bert")
        # After one failure only the cache is read. Weights are fetched last, so a tokenizer's
        # settings cannot be lost to a short outage and taken for absent.
        options = {"revision": self._revision or None, "local_files_only": self._unreachable}
        try:
            return Path(self._hub.hf_hub_download(self._repository, file, **options))
        except errors.HFValidationError as error:
            raise InputError("there is no such folder") from error
        except errors.GatedRepoError as error:
            raise InputError("it is gated: accept its terms on the Hub and set HF_TOKEN") from error
        except (errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            if response is None or response.status_code not in _NOT_FOUND:
                self._unreachable = True
            return None

    def missing(self, file: str) -> InputError:
        endpoint = self._hub.constants.ENDPOINT
        if self._unreachable:
            return InputError(
                f"it is not in the cache, and {endpoint} cannot be reached. Check the network and "
                "HF_HUB_OFFLINE, set HF_ENDPOINT to a mirror, or give a folder"
            )
        if file != "config.json":
            return super().missing(file)
        return InputError(
            f"there is no such folder, and {endpoint} has no model of that name"
            f"{' and revision' if self._revision else ''}. A private one needs HF_TOKEN"
        )


def open_repository(preset: PathLike) -> Folder:
    """A folder if there is one of this name, and otherwise `[hf://]owner/name[@revision]`."""
    name = os.path.expanduser(preset)  # noqa: PTH111, Path mangles hf://
    if Path(name).is_dir():
        return Folder(name)
    if Path(name).is_file():
        raise InputError("it is a file; give the folder that holds config.json")
    if not isinstance(preset, str):
        raise InputError("there is no such folder")
    return HubRepository(name.removeprefix(HUB_PREFIX))
