"""Each layer imports only from its own and those below it."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"wsgi", "launcher", "gunicorn.conf", "worker", "commands"},
    {"app"},
    {"views"},
    {"api"},
    {"long_jobs"},
    {"accounts", "transfer"},
    {"chat"},
    {"replies"},
    {"tools"},
    {"about_you", "leaks", "repeats"},
    {"memory", "recall", "web"},
    {"rendering", "documents", "mcp_servers"},
    {"disk_reserve", "privacy", "rate_limits", "signing_key"},
    {"models", "providers", "local", "migrations"},
    {"config", "database", "logs"},
    {"atomic_write", "background", "errors", "parts", "prompt_tags", "tokens"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (node.module or "").partition(".")[0]


def test_nothing_imports_from_above():
    sources = {file: file.stem for file in ROOT.glob("*.py")}
    for package in {file.parent for file in ROOT.glob("*/__init__.py")} - {ROOT / "tests", ROOT / "bench"}:
        sources |= dict.fromkeys(package.rglob("*.py"), package.name)

    upwards = [
        f"{file.relative_to(ROOT)} imports {name}"
        for file, owner in sources.items()
        for name in imports_of(file)
        if DEPTH.get(name, len(LAYERS)) < DEPTH[owner]
    ]

    assert len(sources) > 50
    assert upwards == []
