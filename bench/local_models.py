"""Compares our loader of the two local models with CTranslate2, on one thread and in CPU time.

    .venv/bin/python -m bench.local_models FOLDER

It needs `ctranslate2`, which the app does not, and puts 4 GB in FOLDER. CTranslate2 at 32 bits is the
reference for quality. Each loader runs in a process of its own, so that its memory and its exit can be seen.
"""

import json
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
import psutil

ROOT = Path(__file__).parent.parent
MODELS = {
    "embedding": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "sentencepiece.bpe.model"),
    "trial": ("HuggingFaceTB/SmolLM2-360M-Instruct", "tokenizer.json"),
}
LOADERS = ("float32", "int8", "ours")
READ, WRITTEN, JUDGED = 512, 48, 256  # Tokens.


def convert(model, folder):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    from local.convert import Bert, Llama

    repository, tokenizer = MODELS[model]
    for name in ("config.json", tokenizer, "model.safetensors"):
        hf_hub_download(repository, name, local_dir=folder)
    ours, describe = (Bert, bert_spec) if model == "embedding" else (Llama, llama_spec)
    for loader in LOADERS:
        (folder / loader).mkdir(exist_ok=True)
    ours(folder).convert(folder / "ours")
    config = json.loads((folder / "config.json").read_bytes())
    for precision in ("float32", "int8"):
        weights = load_file(folder / "model.safetensors")
        spec = describe(config, {name: value.astype(np.float32) for name, value in weights.items()})
        spec.register_vocabulary([str(token) for token in range(config["vocab_size"])])
        spec.config.unk_token = spec.config.bos_token = spec.config.eos_token = "0"
        spec.validate()
        spec.optimize(precision)
        spec.save(str(folder / precision))


# CTranslate2's own converter needs PyTorch, so these two name the weights for it.
def bert_spec(config, weights):
    from ctranslate2 import specs

    def linear(spec, *names):
        spec.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(spec, name):
        spec.gamma, spec.beta = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]

    shape = config["num_hidden_layers"], config["num_attention_heads"]
    encoder = specs.TransformerEncoderSpec(
        *shape, pre_norm=False, activation=specs.Activation.GELU, layernorm_embedding=True
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    positions = weights["embeddings.position_embeddings.weight"]
    encoder.position_encodings.encodings = positions + weights["embeddings.token_type_embeddings.weight"][0]
    norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        name, attention = f"encoder.layer.{number}", layer.self_attention
        linear(attention.linear[0], *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        linear(attention.linear[1], f"{name}.attention.output.dense")
        norm(attention.layer_norm, f"{name}.attention.output")
        linear(layer.ffn.linear_0, f"{name}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{name}.output.dense")
        norm(layer.ffn.layer_norm, f"{name}.output")
    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    return spec


def llama_spec(config, weights):
    from ctranslate2 import specs

    spec = specs.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        activation=specs.Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
        num_heads_kv=config["num_key_value_heads"],
    )
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = weights["model.embed_tokens.weight"]
    decoder.projection.weight = weights["model.embed_tokens.weight"].copy()
    decoder.layer_norm.gamma = weights["model.norm.weight"]
    for number, layer in enumerate(decoder.layer):
        name, attention = f"model.layers.{number}", layer.self_attention
        attention.layer_norm.gamma = weights[f"{name}.input_layernorm.weight"]
        attention.linear[0].weight = np.vstack([weights[f"{name}.self_attn.{p}_proj.weight"] for p in "qkv"])
        attention.linear[1].weight = weights[f"{name}.self_attn.o_proj.weight"]
        layer.ffn.layer_norm.gamma = weights[f"{name}.post_attention_layernorm.weight"]
        layer.ffn.linear_0.weight = weights[f"{name}.mlp.gate_proj.weight"]
        layer.ffn.linear_0_noact.weight = weights[f"{name}.mlp.up_proj.weight"]
        layer.ffn.linear_1.weight = weights[f"{name}.mlp.down_proj.weight"]
    return spec


def timed(work):
    """What `work` returns, and the milliseconds of CPU that it took."""
    start = time.process_time()
    return work(), (time.process_time() - start) * 1000


def resident_megabytes():
    from local.server import _release_freed_memory

    _release_freed_memory()
    return psutil.Process().memory_info().rss // 10**6


def sentences():
    """100 in English and 100 in Chinese."""
    tables = [(ROOT / f"bench/about_you/{code}.tsv").read_text().splitlines() for code in ("en", "zh")]
    return [row.rpartition("\t")[2] for table in tables for row in table[20:2020:20]]


def measure_embedding(folder, loader):
    from local import embedder

    class Encoder:
        def __init__(self, *_, threads):
            import ctranslate2

            self._encoder = ctranslate2.Encoder(str(folder / loader), intra_threads=threads)

        def run(self, texts):
            means = np.array(self._encoder.forward_batch(texts).last_hidden_state).mean(axis=1)
            return means / np.linalg.norm(means, axis=1, keepdims=True)

    if loader != "ours":
        embedder.LoadedModel = Encoder
    model, texts = embedder.Embedder(folder / "ours"), sentences()

    def one_by_one(texts):
        return np.vstack([vector for text in texts for _, vector in model.embed([text])])

    one_by_one(texts[:1])
    vectors, short = timed(partial(one_by_one, texts))
    _, long = timed(partial(one_by_one, [" ".join(texts)] * 20))
    figures = {"ms a sentence": short / len(texts), "ms for 128 tokens": long / 20}
    return vectors, figures | {"MB resident": resident_megabytes()}


def measure_trial(folder, loader):
    from tokenizers import Tokenizer

    text = (folder.parent / "text.txt").read_text()
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).compile().encode(text).ids[:READ]
    scores, read, written, memory = (run_ours if loader == "ours" else run_ctranslate2)(
        folder / loader, tokens
    )
    return scores, {
        "ms a token read": read / READ,
        "ms a token written": written / WRITTEN,
        "MB resident": memory,
    }


def run_ours(folder, tokens):
    from local import trial_model

    trial_model.LoadedModel = lambda folder, threads, network=trial_model.LoadedModel: network(folder, 1)
    model, step = trial_model.TrialModel(folder), trial_model.READING_STEP
    scores = [model._read([token]) for token in tokens[:JUDGED]]
    np.save(folder.parent / "ours.npy", scores)
    del scores
    model._rewind([])
    _, read = timed(lambda: [model._read(tokens[start : start + step]) for start in range(0, READ, step)])
    _, written = timed(lambda: [model._read([token]) for token in tokens[:WRITTEN]])
    memory = resident_megabytes()
    return np.load(folder.parent / "ours.npy"), read, written, memory


def run_ctranslate2(folder, tokens):
    import ctranslate2

    generator = ctranslate2.Generator(str(folder), intra_threads=1)
    list(generator.generate_tokens(["1", "2"], max_length=2))
    steps = generator.generate_tokens(list(map(str, tokens)), min_length=WRITTEN + 1, max_length=WRITTEN + 1)
    _, read = timed(partial(next, steps))
    _, written = timed(partial(list, steps))
    memory = resident_megabytes()
    return np.array(generator.forward_batch([tokens[:JUDGED]]))[0], read, written, memory


def quality(model, results, reference):
    if model == "trial":
        logs, true_logs = (x - np.logaddexp.reduce(x, axis=1, keepdims=True) for x in (results, reference))
        divergence = (np.exp(true_logs) * (true_logs - logs)).sum(axis=1).mean()
        return (
            f"the same next token {np.mean(logs.argmax(1) == true_logs.argmax(1)):.1%}, KL {divergence:.3f}"
        )
    cosines = (results * reference).sum(axis=1)
    return f"cosine {cosines.mean():.4f}, least {cosines.min():.4f}"


def step(model, folder, loader):
    if loader == "convert":
        convert(model, folder)
        return
    results, figures = (measure_embedding if model == "embedding" else measure_trial)(folder, loader)
    np.save(folder / f"{loader}.npy", results)
    figures["MB kept"] = sum(file.stat().st_size for file in (folder / loader).iterdir()) / 10**6
    agreement = quality(model, results, np.load(folder / "float32.npy"))
    print(model, loader, *(f"{n:.1f} {unit}," for unit, n in figures.items()), agreement, flush=True)


@click.command()
@click.argument("folder")
@click.option("--step", "one_step", nargs=2, hidden=True)
def main(folder, one_step):
    if not find_spec("ctranslate2"):
        raise click.ClickException("Install ctranslate2 first.")
    if one_step:
        model, loader = one_step
        step(model, Path(folder, model), loader)
        return
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "text.txt").write_text(" ".join(sentences()[:100]))
    for model in MODELS:
        for loader in ("convert", *LOADERS):
            command = [sys.executable, "-m", __spec__.name, folder, "--step", model, loader]
            if status := subprocess.call(command):
                print(model, loader, "ended with status", status, flush=True)


if __name__ == "__main__":
    main()
