"""Hugging Face for tests: a loopback stand-in with one tiny model, and a way to get the real ones."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import numpy as np
import pytest
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from safetensors.numpy import save
from tokenizers import Tokenizer, models

from config import Settings
from local import checksums
from local.catalogue import model_folder
from local.download import Download
from tests.tiers import require_slow_tier

TINY_MODEL = "tests/tiny"


def real_model(repository):
    """The model's folder in the user's cache. Skips the test if Hugging Face cannot be reached."""
    require_slow_tier("A real model")
    cache_dir = Settings().cache_dir
    folder = model_folder(cache_dir, repository)
    if not checksums.is_sound(folder):
        try:
            get_hf_file_metadata(hf_hub_url(repository, "config.json"))
        except httpx2.TransportError as error:
            pytest.skip(f"Hugging Face cannot be reached: {error}")
        list(Download(cache_dir, repository).wait())
    return folder


def tiny_llama():
    """The files of a model that babbles letters and never chooses to end."""
    vocabulary = ["<unk>", "<start>", "<end>", *"abcdefghijklmnopqrstuvwxyz \n"]
    tokenizer = Tokenizer(models.BPE({t: n for n, t in enumerate(vocabulary)}, [], unk_token="<unk>"))
    config = {
        "bos_token_id": 1,
        "eos_token_id": 2,
        "hidden_size": 64,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "num_hidden_layers": 1,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
    }
    random = np.random.default_rng(0)
    vectors = random.normal(size=(len(vocabulary), 64))
    vectors[:3] *= 0.01
    weights = {"model.embed_tokens.weight": vectors, "model.norm.weight": np.ones(64)}
    for norm in ("input", "post_attention"):
        weights[f"model.layers.0.{norm}_layernorm.weight"] = np.ones(64)
    for part in (*(f"self_attn.{name}" for name in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"):
        weights[f"model.layers.0.{part}_proj.weight"] = random.normal(size=(64, 64))
    weights["ballast"] = np.zeros(2_000_000)  # The client reports progress every 10 MB.
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": tokenizer.to_str().encode(),
        "model.safetensors": save(weights),
    }


class Hub(ThreadingHTTPServer):
    """Serves `files` for any repository. While `flowing` is clear, large ones stall part way."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.paths = []
        self.flowing = threading.Event()
        self.flowing.set()

    def handle_error(self, request, client_address):
        """Tests kill clients on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.paths.append(self.path)
        body = self.server.files.get(self.path.rpartition("/")[2], b"")
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        start, rest = body[:12_000_000], body[12_000_000:]
        self.wfile.write(start)
        if rest:
            self.server.flowing.wait()
            self.wfile.write(rest)

    def log_message(self, *_):
        pass
