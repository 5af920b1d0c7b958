"""Which models there are, and where they are kept."""

from pathlib import Path

EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDING_WIDTH = 384

TRIAL_CAPACITY = 4096  # Tokens of prompt and answer together.

FORMAT = 1  # Raise this when conversion changes, so that older copies are not loaded.

#: The embedding model and the default trial model, converted. Release 0.1.0 kept no checksum with its
#: copies, and a server with no network could not replace them.
KNOWN_CHECKSUMS = {
    "8929c816531abc833887eab215d387b5d78f445226dbb81a1d4e8f56505a37d8",
    "f73b20f668331edc89bbfc19fd07abffccc4b6576c936d8a7061ed101d4a8e90",
}


def model_folder(cache_dir: Path, repository: str) -> Path:
    """Where a model is kept once converted. The folder exists only when it is complete."""
    return cache_dir / f"models-{FORMAT}" / repository.replace("/", "--")
