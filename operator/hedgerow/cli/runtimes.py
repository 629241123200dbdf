"""Gives Claude Code and Codex on a laptop the hook and the MCP server that their images have."""

import json
import os


def with_hooks(command: list[str], sidecar: str) -> list[str]:
    """By options, so that no file of the user's or of the repository's is touched."""
    program, rest = command[0], command[1:]
    match os.path.basename(program):
        case "claude":
            hook = {"type": "command", "command": _hook(sidecar, "claude-code"), "timeout": 120}
            hooks = {"PreToolUse": [{"matcher": "Write|Edit|MultiEdit|NotebookEdit", "hooks": [hook]}]}
            servers = {"mcpServers": {"hedgerow": {"type": "http", "url": f"{sidecar}/mcp"}}}
            settings = json.dumps({"disableAllHooks": False, "hooks": hooks})
            return [program, f"--mcp-config={json.dumps(servers)}", f"--settings={settings}", *rest]
        case "codex":
            entry = f'{{type="command", command={json.dumps(_hook(sidecar, "codex"))}, timeout=120}}'
            overrides = (
                "features.hooks=true",
                f'hooks.PreToolUse=[{{matcher="apply_patch", hooks=[{entry}]}}]',
                f'mcp_servers.hedgerow.url="{sidecar}/mcp"',
            )
            return [program, *(f"--config={override}" for override in overrides), *rest]
    return command


def _hook(sidecar: str, runtime: str) -> str:
    return (
        f"curl -q -sSf --noproxy '*' --max-time 100 --data-binary @- {sidecar}/hook/{runtime} "
        "|| { echo 'Hedgerow denied this write: its sidecar did not answer.' >&2; exit 2; }"
    )
