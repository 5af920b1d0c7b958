"""Downloads a model from Hugging Face and converts it, once.

This runs as a process of its own, so that its libraries and memory go when it is done.
"""

import os
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from tqdm import tqdm

from local import checksums, child_process, protocol
from local.catalogue import EMBEDDING_MODEL, model_folder
from local.convert import Bert, Llama


def install(cache_dir: Path, repository: str, progress: type[Any] | None = None) -> Path:
    """The model's folder, made now if it is missing or damaged. An interrupted attempt leaves nothing."""
    folder = model_folder(cache_dir, repository)
    converter = Bert if repository == EMBEDDING_MODEL else Llama
    work = Path(f"{folder}.partial")
    with FileLock(f"{folder}.lock"):
        if checksums.is_sound(folder):
            return folder
        # With no network this fails at once, where a download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(repository, "config.json"))
        try:
            shutil.rmtree(work, ignore_errors=True)
            (converted := work / "converted").mkdir(parents=True)
            hf_hub_download(repository, "config.json", local_dir=work)
            hf_hub_download(repository, converter.tokenizer_file, local_dir=work)
            hf_hub_download(repository, "model.safetensors", local_dir=work, tqdm_class=progress)
            converter(work).convert(converted)
            checksums.record(converted)
            _flush(converted)
            shutil.rmtree(folder, ignore_errors=True)
            converted.rename(folder)
        finally:
            shutil.rmtree(work, ignore_errors=True)
    return folder


def _flush(folder: Path) -> None:
    """Without this, a power cut could leave the folder in place with its files empty."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file)


def _report(frame: protocol.Frame) -> None:
    os.write(sys.stdout.fileno(), protocol.encode(frame))


class _Progress(tqdm):  # type: ignore[misc]
    """A progress bar that draws nothing, and tells the parent process instead."""

    def __init__(self, **options: object) -> None:
        super().__init__(mininterval=0, miniters=1, **options)

    def display(self, *_: object, **__: object) -> None:
        if self.total:
            _report({"percent": int(100 * self.n / self.total)})


def main(cache_dir: str, repository: str) -> None:
    child_process.end_with_parent()
    try:
        install(Path(cache_dir), repository, _Progress)
    except Exception as error:
        cause = error.__cause__ or error
        reason = textwrap.shorten(f"{type(cause).__name__}: {cause}", 300)
        _report(protocol.Unavailable(reason, failed=True).frame())


if __name__ == "__main__":
    main(*sys.argv[1:])
