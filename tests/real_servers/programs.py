"""Private Ollama and llama.cpp servers, each on its default context length, with SmolLM2-135M-Instruct."""

import json
import os
import re
import shutil
import subprocess
import urllib.request

import pytest
from huggingface_hub import snapshot_download

from tests.servers import HOST, Program, need

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWER_TOKENS = 16
MODELFILE = f"""FROM .
TEMPLATE \"\"\"{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
\"\"\"
PARAMETER stop <|im_end|>
PARAMETER temperature 0
PARAMETER num_predict {ANSWER_TOKENS}
PARAMETER num_thread 1
"""
#: Ollama refuses tools for a model whose template has no place for them, as the one above has not.
TOOLS_MODELFILE = """FROM smol
TEMPLATE \"\"\"{{ range .Tools }}{{ . }}
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
\"\"\"
"""
#: ChatML, with a place for tools.
JINJA_TEMPLATE = """{% for tool in tools or [] %}{{ tool | tojson }}
{% endfor %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def fetch_model(folder, layers):
    """Copy the model into `folder` with only its first layers, and return that.

    Its answers are then nonsense, but it reads many times faster, and counts and drops tokens as before.
    """
    try:
        source = snapshot_download(REPOSITORY, allow_patterns=["*.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{REPOSITORY} could not be downloaded: {type(error).__name__}")
    shutil.copytree(source, folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": layers}))
    _keep_layers(folder / "model.safetensors", layers)
    return folder


def _keep_layers(path, layers):
    """The weights are bfloat16, which the safetensors library cannot hand to numpy."""
    with path.open("rb") as file:
        header, data = json.loads(file.read(int.from_bytes(file.read(8), "little"))), file.read()
    del header["__metadata__"]
    kept, weights = {}, bytearray()
    for name, tensor in header.items():
        if not (layer := re.search(r"layers\.(\d+)", name)) or int(layer[1]) < layers:
            start, end = tensor["data_offsets"]
            kept[name] = tensor | {"data_offsets": [len(weights), len(weights) + end - start]}
            weights += data[start:end]
    head = json.dumps(kept).encode()
    path.write_bytes(len(head).to_bytes(8, "little") + head + weights)


class Ollama(Program):
    #: With less than 24 GiB of graphics memory.
    context_length = 4096

    def __init__(self, folder, model_folder):
        super().__init__(folder)
        self.model_folder = model_folder
        self.url = f"http://{HOST}:{self.port}"
        self.command = [need("ollama"), "serve"]
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "OLLAMA_HOST": f"{HOST}:{self.port}",
            "OLLAMA_NO_CLOUD": "1",
            "CUDA_VISIBLE_DEVICES": "-1",
            # Only then does it log the messages that it drops.
            "OLLAMA_DEBUG": "1",
        }

    def start(self):
        super().start()
        (self.model_folder / "Modelfile").write_text(MODELFILE)
        self._run("create", "smol", "--quantize", "q8_0")

    def model_with_tools(self):
        (self.model_folder / "Modelfile").write_text(TOOLS_MODELFILE)
        self._run("create", "smol-tools")
        return "smol-tools"

    @property
    def gguf(self):
        return re.search(r"^FROM (.+)", self._run("show", "smol", "--modelfile"), re.MULTILINE)[1]

    @property
    def has_dropped_text(self):
        return bool(re.search(r"truncating input|context limit hit", self.output))

    def _run(self, *arguments):
        options = {"cwd": self.model_folder, "env": self.environment, "capture_output": True, "text": True}
        return subprocess.run([self.command[0], *arguments], check=True, **options).stdout


class LlamaCpp(Program):
    #: What the model was trained for.
    context_length = 8192

    def __init__(self, folder, gguf):
        super().__init__(folder)
        self.url = f"http://{HOST}:{self.port}"
        options = f"--host {HOST} --port {self.port} --offline --threads 1 --temp 0 --predict {ANSWER_TOKENS}"
        self.command = [need("llama-server"), "--model", gguf, *options.split()]
        self.command += ["--jinja", "--chat-template", JINJA_TEMPLATE]

    def model_with_tools(self):
        return "smol"

    def answers(self):
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/health").close()
        except OSError:
            return False
        return True

    @property
    def has_dropped_text(self):
        return bool(re.search(r"truncated = 1|context shift,", self.output))
