"""Which models there are, and where they are kept."""

from pathlib import Path

EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDING_WIDTH = 384

TRIAL_CAPACITY = 4096  # Tokens of prompt and answer together.

FORMAT = 1  # Raise this when conversion changes, so that older copies are not loaded.


def model_folder(cache_dir: Path, repository: str) -> Path:
    """Where a model is kept once converted. The folder exists only when it is complete."""
    return cache_dir / f"models-{FORMAT}" / repository.replace("/", "--")
