"""Opening an export of any format, or saying why it cannot be opened."""

from pathlib import Path

from keras_textclf.errors import ForkError, InputError
from keras_textclf.files import PathLike
from keras_textclf.runtime.exported import ExportedModel
from keras_textclf.runtime.formats import FORMATS, SUFFIXES


def load_export(path: PathLike) -> ExportedModel:
    """An exported file, a SavedModel, or the newest version in a folder of SavedModels.

    Only a SavedModel needs TensorFlow.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no model at {path}.")
    if path.suffix == ".keras" and path.is_file():
        raise InputError(f"{path} is not an export. Open a .keras file with load_model.")
    broken = f"{path} is not a whole keras_textclf export"
    format = next((format for format in FORMATS.values() if format.recognizes(path)), None)
    if format is None:
        raise InputError(f"{broken}: it is neither a folder nor a {SUFFIXES} file.")
    try:
        return format(path)
    except (ImportError, MemoryError, ForkError, InputError):
        raise
    except Exception as error:  # Each runtime has error classes of its own.
        if isinstance(error, OSError) and error.errno:  # The disk's fault, not the file's.
            raise
        reason = str(error).strip().partition("\n")[0][:300].rstrip(". ")
        raise InputError(f"{broken}: {reason}.") from error
