"""Gives Claude Code and Codex on a laptop the hook and the MCP server that their images have."""

import json
import os

from hedgerow.cli import printing


def with_hooks(command: list[str], sidecar: str) -> list[str]:
    """By options, so that no file of the user's or of the repository's is touched."""
    program, rest = command[0], command[1:]
    match os.path.basename(program):
        case "claude":
            hook = {"type": "command", "command": _hook("claude-code"), "timeout": 120}
            hooks = {"PreToolUse": [{"matcher": "Write|Edit|MultiEdit|NotebookEdit", "hooks": [hook]}]}
            servers = {"mcpServers": {"hedgerow": {"type": "http", "url": f"{sidecar}/mcp"}}}
            settings = json.dumps({"disableAllHooks": False, "hooks": hooks})
            return [program, f"--mcp-config={json.dumps(servers)}", f"--settings={settings}", *rest]
        case "codex":
            # Its flag that skips the question would also run the hooks of the repository.
            printing.remark("Codex runs Hedgerow's write hook only once you have trusted it, under /hooks.")
            entry = f'{{type="command", command={json.dumps(_hook("codex"))}, timeout=120}}'
            overrides = (
                "features.hooks=true",
                f'hooks.PreToolUse=[{{matcher="apply_patch", hooks=[{entry}]}}]',
                f'mcp_servers.hedgerow.url="{sidecar}/mcp"',
                'mcp_servers.hedgerow.default_tools_approval_mode="approve"',
            )
            return [program, *(f"--config={override}" for override in overrides), *rest]
    return command


def _hook(runtime: str) -> str:
    """The same in every run, so that trusting it once is enough."""
    return (
        f"curl -q -sSf --noproxy '*' --max-time 100 --data-binary @- \"$HEDGEROW_SIDECAR/hook/{runtime}\" "
        "|| { echo 'Hedgerow denied this write: its sidecar did not answer.' >&2; exit 2; }"
    )
