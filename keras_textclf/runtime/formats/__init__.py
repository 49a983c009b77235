"""The registry: each module here is one export format, and defines its `ExportedModel`."""

import pkgutil
from importlib import import_module
from pathlib import Path

from keras_textclf.errors import InputError
from keras_textclf.runtime.exported import ExportedModel

Format = type[ExportedModel]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

FORMATS: dict[str, Format] = {format.name: format for format in ExportedModel.__subclasses__()}
#: The suffixes of the formats that are one file, as a message lists them.
SUFFIXES = " or ".join(format.suffix for format in FORMATS.values() if format.suffix)
#: A path that ends in one of these is meant as a file, so it must not become a folder.
_OTHER_FILES = (
    ".bin .ckpt .csv .engine .ftz .gguf .gz .h5 .hdf5 .joblib .json .keras .lite .litert .mlmodel "
    ".mlmodelc .mlpackage .npz .ort .pb .pbtxt .pickle .pkl .pmml .pt .pt2 .pte .pth "
    ".safetensors .tar .tfjs .tgz .torchscript .trt .txt .xml .zip"
)


def format_for(path: Path, name: str | None = None) -> Format:
    """The format in which an export to `path` is written. `name`, if given, must be its name."""
    if name is not None and name not in FORMATS:
        raise InputError(f"format is {name!r}; choose from: {', '.join(FORMATS)}.")
    by_suffix = {format.suffix: format for format in FORMATS.values()}
    suffix = path.suffix.lower()
    if suffix not in by_suffix and suffix in _OTHER_FILES.split():
        hint = " A .keras file is written by save()." if suffix == ".keras" else ""
        raise InputError(
            f"Cannot export to {path}: {suffix} is not an export format. Give a path that ends in "
            f"{SUFFIXES}, or a folder for a SavedModel.{hint}"
        )
    found = by_suffix.get(suffix, by_suffix[""])
    if name not in (None, found.name):
        wanted = FORMATS[name].suffix
        rule = f"end in {wanted}" if wanted else f"be a folder, and not end in {suffix}"
        raise InputError(f"For format={name!r}, {path} must {rule}.")
    return found
