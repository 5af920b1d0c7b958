"""Downloads a model from Hugging Face and converts it, once."""

import shutil
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download

from local.catalog import EMBEDDING_MODEL, model_folder
from local.convert import Bert


def fetch(cache_dir: Path, repository: str) -> Path:
    """The model's folder, made now if need be. An interrupted attempt leaves no half of it."""
    folder = model_folder(cache_dir, repository)
    converter = Bert
    work = Path(f"{folder}.partial")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            for name in ("config.json", converter.tokenizer_file, "model.safetensors"):
                hf_hub_download(repository, name, local_dir=work)
            converted = work / "converted"
            shutil.rmtree(converted, ignore_errors=True)
            converted.mkdir()
            converter(work).convert(converted)
            converted.rename(folder)
            shutil.rmtree(work)
    return folder
