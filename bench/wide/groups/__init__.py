"""Each module's `run(visit)` times one group of jobs, and needs no other group to have run."""

#: In the order in which they run. Those that leave the server much to do, or ada with less, come last.
NAMES = (
    "pages",
    "reading",
    "replying",
    "memory",
    "tools",
    "api",
    "mcp",
    "prompts",
    "sharing",
    "account",
    "single_sign_on",
    "admin",
    "commands",
    "transfer",
    "projects",
    "forgetting",
    "deleting",
    "files",
)
