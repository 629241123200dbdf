"""The code blocks of the project's Markdown pages."""

import re
import subprocess
import textwrap

from hack.tools import ROOT

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = _BLOCK.findall((ROOT / page).read_text())
    return [textwrap.dedent(text) for language, text in found if language in languages]


def run_page(page, ns):
    """Run its `sh` blocks, in this namespace in place of the demo's. Gives what they printed."""
    script = "".join([". .cluster/env\n", *blocks(page, "sh")])
    command = ["sh", "-ec", script.replace("-n demo ", f"-n {ns.name} ")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout}{done.stderr}\n{ns.dump()}"
    return done.stdout
