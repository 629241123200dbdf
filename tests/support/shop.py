"""A `Repository` called shop, whose runner treats each task's prompt as a shell script."""

from tests.support.cluster import image, resource

SCRIPTED = ["sh", "-c", '. "$HEDGEROW_PROMPT_FILE"']


def runner(**fields):
    return {"image": image("tools"), "command": SCRIPTED, "gracePeriod": "5s"} | fields


def check(script, name="test", **fields):
    return {"name": name, "image": image("tools"), "command": ["sh", "-c", script]} | fields


class Shop:
    def __init__(self, ns, origin, files=None, transport="https", ready=True, **spec):
        self.ns, self.origin = ns, origin
        if files:
            origin.commit(files, "Start")
        defaults = {
            "upstream": origin.spec(transport),
            "runners": {"script": runner()},
            "databases": {"postgres": {"image": image("postgres")}},
        }
        ns.apply(resource("Repository", "shop", defaults | spec))
        if ready:
            ns.until_ready("repositories.hedgerow.dev", "shop")

    def status(self):
        return self.ns.status("repositories.hedgerow.dev", "shop")

    def configure(self, **spec):
        self.ns.patch("repositories.hedgerow.dev", "shop", {"spec": spec})

    def until_reason(self, reason, timeout=60):
        return self.ns.until(lambda: (s := self.status()).get("reason") == reason and s, reason, timeout)

    @staticmethod
    def manifest(name, script=None, **spec):
        """With no script, the task has no runner."""
        scripted = {"runner": "script", "prompt": script} if script else {}
        return resource("WorkspaceOwnership", name, {"repository": "shop"} | scripted | spec)

    def task(self, name, script=None, **spec):
        self.ns.apply(self.manifest(name, script, **spec))

    def until(self, name, timeout=90, **expected):
        """The task's status, once these fields of it have these values."""

        def reached():
            status = self.ns.status("wso", name)
            return status if expected.items() <= status.items() else None

        return self.ns.until(reached, f"{name} to have {expected}", timeout)

    def candidates(self, name):
        found = self.ns.list("integrationcandidates", f"hedgerow.dev/task={name}")
        return sorted(found, key=lambda candidate: candidate["spec"]["generation"])

    def landed(self):
        """The tasks that the upstream's trailers name, oldest first."""
        trailers = self.origin.log("%(trailers:key=Hedgerow-Task,valueonly)")
        return [trailer.split()[0] for trailer in reversed(trailers) if trailer.strip()]
