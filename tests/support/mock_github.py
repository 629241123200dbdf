"""GitHub's REST API for one repository, over real git. Hedgerow's calls and no others.

Paths, parameters, fields and status codes follow GitHub's OpenAPI description, version 2022-11-28.
A reply holds only the fields that Hedgerow reads. An unknown call, parameter or field is a fault.
"""

import hashlib
import json
import os
import re
import secrets
import subprocess
import threading
import time
from base64 import b64encode
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt

from hedgerow.gateway import tls
from tests.support.repos import Repo

REPO = "/repos/{owner}/{repo}"
PAGED = ("page", "per_page")
# Each operation: its handler, and the parameters or fields that it takes.
OPERATIONS = {
    ("GET", REPO): ("repository", ()),
    ("GET", REPO + "/installation"): ("installation", ()),
    ("POST", "/app/installations/{installation_id}/access_tokens"): ("token", ("repositories",)),
    ("GET", REPO + "/git/ref/{ref}"): ("ref", ()),
    ("GET", REPO + "/branches/{branch}/protection"): ("protection", ()),
    ("GET", REPO + "/branches/{branch}"): ("branch", ()),
    ("GET", REPO + "/rules/branches/{branch}"): ("rules", PAGED),
    ("GET", REPO + "/collaborators/{username}/permission"): ("permission", ()),
    ("GET", REPO + "/commits/{ref}/status"): ("status", PAGED),
    ("GET", REPO + "/commits/{ref}/check-runs"): ("check_runs", PAGED),
    ("GET", REPO + "/actions/jobs/{job_id}/logs"): ("log", ()),
    ("GET", REPO + "/pulls"): ("list", ("state", "head", "sort", "direction", *PAGED)),
    ("POST", REPO + "/pulls"): ("create", ("title", "head", "base", "body")),
    ("GET", REPO + "/pulls/{pull_number}/reviews/{review_id}/comments"): ("comments", PAGED),
    ("GET", REPO + "/pulls/{pull_number}/reviews"): ("reviews", PAGED),
    ("PUT", REPO + "/pulls/{pull_number}/merge"): (
        "merge",
        ("sha", "merge_method", "commit_title", "commit_message"),
    ),
    ("GET", REPO + "/pulls/{pull_number}"): ("read", ()),
    ("PATCH", REPO + "/pulls/{pull_number}"): ("update", ("state", "body")),
}


class Denied(Exception):
    pass


def _stamp(ahead=0):
    return datetime.fromtimestamp(time.time() + ahead, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class GitHub:
    kind = "GitHub"

    def __init__(self, folder, files=None):
        self.repo = Repo(folder / "github/team/shop.git")
        self.repo.git("config", "http.receivepack", "true")
        self.repo.commit(files or {"README.md": "shop\n"}, branch="main")
        self.tokens, self.app_key, self.token_seconds = {"ghp_" + secrets.token_hex(8)}, None, 3600
        self.rules, self.classic, self.classic_is_readable = [], None, True
        self.statuses, self.check_runs, self.all_reviews, self._pulls = {}, {}, {}, {}
        self.logs = []
        self.calls, self.faults = [], []
        """Each call as (method, operation, status, body, reply); and what no client should have sent."""
        self.interruptions = []
        """Replies to give in place of the next calls, as (status, headers, message)."""
        self._lock = threading.RLock()
        context, ca = tls.server_context(folder / "github/tls", "github.example")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"github": self}))
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.site = f"https://localhost:{self._server.server_port}"
        self.url, self.secret = f"{self.site}/team/shop.git", {"token": min(self.tokens), "ca.crt": ca}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        assert not self.faults

    # What people do.

    def protect(self, checks=("ci",), approvals=0, up_to_date=True):
        required = [{"context": name} for name in checks]
        strictly = {"required_status_checks": required, "strict_required_status_checks_policy": up_to_date}
        self.rules += [
            {"type": "pull_request", "parameters": {"required_approving_review_count": approvals}},
            {"type": "required_status_checks", "parameters": strictly},
        ]

    def commit(self, files, branch="main"):
        return self.repo.commit(files, self.branches()[branch], branch=branch, message="By a person")

    merge_unrelated = commit

    def branches(self):
        lines = self.repo.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in lines.splitlines())

    def head(self):
        return self.branches()["main"]

    def pull(self, number):
        return next(pull for pull in self.pulls("all") if pull["number"] == number)

    def pulls(self, state="open"):
        with self._lock:
            branches = self.branches()
            for pull in self._pulls.values():
                head = branches.get(pull["head"]["ref"])
                if pull["state"] == "open" and head != pull["head"]["sha"]:
                    change = {"head": pull["head"] | {"sha": head}} if head else {"state": "closed"}
                    pull.update(change, updated_at=_stamp())
            return [dict(pull) for pull in self._pulls.values() if state in ("all", pull["state"])]

    def report(self, commit, state, name="ci", description=""):
        """Gives the webhook's event, for the caller to deliver or lose."""
        status = {"context": name, "state": state, "description": description or None, "target_url": None}
        self.statuses.setdefault(commit, {})[name] = status
        return status | {"sha": commit, "created_at": _stamp(), "repository": {"full_name": "team/shop"}}

    def run(self, commit, name, conclusion, summary=None, log=None, suite=None, minutes=(0, 1)):
        """With a log, it is a job of GitHub Actions. `minutes` are when it began and ended."""
        page = f"actions/runs/1/job/{len(self.logs)}" if log else "runs/1"
        self.logs.append(log)
        run = {"name": name, "conclusion": conclusion, "html_url": f"{self.site}/team/shop/{page}"}
        output = {"title": None, "summary": summary, "text": None}
        began, ended = (f"2026-01-01T00:{minute:02}:00Z" for minute in minutes)
        run |= {"started_at": began, "completed_at": ended if conclusion else None, "head_sha": commit}
        run |= {"output": output, "check_suite": {"id": suite or -len(self.logs)}}
        self.check_runs.setdefault(commit, []).append(run)
        event = run | {"completed_at": _stamp()}
        return {"action": "completed", "check_run": event, "repository": {"full_name": "team/shop"}}

    def review(self, number, state, body="", user="maintainer", comments=()):
        reviews = self.all_reviews.setdefault(number, [])
        reviews.append(
            ({"id": len(reviews), "user": {"login": user}, "state": state, "body": body}, comments)
        )
        self._pulls[number]["updated_at"] = _stamp()
        event = {"action": "submitted", "review": {"state": state.lower()}, "sender": {"login": user}}
        return event | {"pull_request": self.pull(number)}

    def approve(self, number):
        return self.review(number, "APPROVED")

    def request_changes(self, number, body, path, remark, user="maintainer"):
        comment = {"path": path, "body": remark, "diff_hunk": "@@ -0,0 +1 @@\n+x"}
        self.review(number, "CHANGES_REQUESTED", body, user, [comment])

    def set_state(self, number, state):
        self._update(number, state=state)

    def merge(self, number, method="squash", force=False):
        try:
            return self._merge(number, merge_method=method, force=force)["merged"]
        except Denied:
            return False

    def messages(self):
        return self.repo.git("log", "-z", "--format=%B", "main").split("\0")[:-1]

    def read(self, path):
        return self.repo.read("main", path)

    # The API.

    def answer(self, method, path, query, body, token):
        """The operation, the status and the reply."""
        for (verb, template), (name, takes) in OPERATIONS.items():
            pattern = re.sub(r"\{\w+\}", "(.+)", template.replace(REPO, "/repos/team/shop"))
            if verb == method and (found := re.fullmatch(pattern, path)):
                if unknown := (query | body).keys() - set(takes):
                    self.faults.append((template, unknown))
                words = [int(w) if w.isdigit() and len(w) < 40 else unquote(w) for w in found.groups()]
                given = {key: value for key, value in (query | body).items() if key not in PAGED}
                try:
                    self._authenticate(token, as_app=name in ("installation", "token"))
                    with self._lock:
                        return (
                            template,
                            201 if method == "POST" else 200,
                            getattr(self, f"_{name}")(*words, **given),
                        )
                except Denied as denied:
                    return template, denied.args[0], {"message": denied.args[1]}
        self.faults.append((method, path))
        return path, 404, {"message": "Not Found"}

    def _authenticate(self, token, as_app):
        try:
            if as_app:
                claims = jwt.decode(
                    token, self.app_key, ["RS256"], options={"require": ["iat", "exp", "iss"]}
                )
            if (claims["exp"] - time.time() > 600) if as_app else token not in self.tokens:
                raise Denied(401, "Bad credentials")
        except jwt.PyJWTError:
            raise Denied(401, "A JSON web token could not be decoded") from None

    def _repository(self):
        return {"allow_rebase_merge": True, "allow_merge_commit": True, "allow_squash_merge": True}

    def _installation(self):
        return {"id": 7}

    def _token(self, installation, repositories=("shop",)):
        if (installation, *repositories) != (7, "shop"):
            raise Denied(422, "Validation Failed")
        self.tokens.add(token := "ghs_" + secrets.token_hex(8))
        return {"token": token, "expires_at": _stamp(self.token_seconds)}

    def _ref(self, ref):
        return {"object": {"sha": self.branches()[ref.removeprefix("heads/")]}}

    def _branch(self, branch):
        required = (self.classic or {}).get("required_status_checks", {})
        protection = {
            "enabled": bool(self.classic),
            "required_status_checks": {"contexts": required.get("contexts", [])},
        }
        return {"protected": bool(self.rules or self.classic), "protection": protection}

    def _protection(self, branch):
        if not (self.classic and self.classic_is_readable):
            raise Denied(404, "Not Found")
        return self.classic

    def _rules(self, branch):
        return self.rules

    def _permission(self, user):
        return {"permission": "write" if user.startswith("maintainer") else "read"}

    def _status(self, commit):
        return {"statuses": list(self.statuses.get(commit, {}).values())}

    def _check_runs(self, commit):
        return {"check_runs": self.check_runs.get(commit, [])}

    def _log(self, job):
        raise Denied(302, f"{self.site}/storage/{job}")

    def _list(self, state="open", head=None, sort="created", direction="desc"):
        found = [pull for pull in self.pulls(state) if head in (None, f"team:{pull['head']['ref']}")]
        return sorted(
            found,
            key=lambda p: p["updated_at" if sort == "updated" else "number"],
            reverse=direction == "desc",
        )

    def _create(self, head, base, title, body):
        if head not in self.branches() or self._list(head=f"team:{head}") or len(body) > 65536:
            raise Denied(422, "Validation Failed")
        number = len(self._pulls) + 1
        self._pulls[number] = {
            "number": number,
            "html_url": f"{self.site}/team/shop/pull/{number}",
            "state": "open",
            "title": title,
            "body": body,
            "head": {"ref": head, "sha": self.branches()[head], "repo": {"id": 1}},
            "base": {"ref": base, "repo": {"id": 1}},
            "merged_at": None,
            # Until the merge, this names a test merge that is on no branch.
            "merge_commit_sha": "e" * 40,
            "updated_at": _stamp(),
        }
        return self.pull(number)

    def _read(self, number):
        return self.pull(number)

    def _update(self, number, **changes):
        if self._pulls[number]["merged_at"]:
            raise Denied(422, "Validation Failed")
        self._pulls[number].update(changes, updated_at=_stamp())
        return self.pull(number)

    def _reviews(self, number):
        return [review for review, _ in self.all_reviews.get(number, ())]

    def _comments(self, number, review):
        return list(self.all_reviews[number][review][1])

    def _is_barred(self, pull):
        head, rules = pull["head"]["sha"], {rule["type"]: rule.get("parameters") for rule in self.rules}
        approvals = {r["user"]["login"] for r in self._reviews(pull["number"]) if r["state"] == "APPROVED"}
        if len(approvals) < rules.get("pull_request", {}).get("required_approving_review_count", 0):
            return True
        if not (checks := rules.get("required_status_checks")):
            return False
        passed = {name for name, s in self.statuses.get(head, {}).items() if s["state"] == "success"}
        runs = self.check_runs.get(head, ())
        passed |= {run["name"] for run in runs if run["conclusion"] in ("success", "neutral", "skipped")}
        behind = self.repo.git("merge-base", "main", head) != self.head()
        return any(check["context"] not in passed for check in checks["required_status_checks"]) or (
            behind and checks["strict_required_status_checks_policy"]
        )

    def _merge(
        self, number, sha=None, merge_method="merge", commit_title=None, commit_message="", force=False
    ):
        pull, git = self.pull(number), self.repo.git
        head, target = pull["head"]["sha"], self.head()
        if sha not in (None, head):
            raise Denied(409, "Head branch was modified. Review and try the merge again.")
        if pull["state"] != "open" or (not force and self._is_barred(pull)):
            raise Denied(405, "Pull Request is not mergeable")
        message = f"{commit_title or pull['title']}\n\n{commit_message}"
        if merge_method == "rebase":
            message = git("log", "-1", "--format=%B", head)
        parents = ["-p", target, *(["-p", head] if merge_method == "merge" else [])]
        commit = git("commit-tree", *parents, git("merge-tree", "--write-tree", target, head), "-m", message)
        git("update-ref", "refs/heads/main", commit, target)
        self._pulls[number].update(
            state="closed", merged_at=_stamp(), merge_commit_sha=commit, updated_at=_stamp()
        )
        return {"sha": commit, "merged": True, "message": "Pull Request successfully merged"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith("/api/v3/"):
            self._api(
                url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query)), json.loads(content or "{}")
            )
        elif url.path.startswith("/storage/"):
            if "Authorization" in self.headers:
                self.github.faults.append("the token went to another host")
            log = self.github.logs[int(url.path.rpartition("/")[2])]
            self._send(200 if log else 404, {}, (log or "").encode())
        else:
            self._git(url, content)

    do_POST = do_PUT = do_PATCH = do_GET

    def _send(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _api(self, path, query, body):
        github, headers = self.github, {"Content-Type": "application/json"}
        if self.headers["X-GitHub-Api-Version"] != "2022-11-28" or not self.headers["User-Agent"]:
            github.faults.append(dict(self.headers))
        if github.interruptions:
            status, extra, message = github.interruptions.pop(0)
            operation, reply, headers = path, {"message": message}, headers | extra
        else:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            operation, status, reply = github.answer(self.command, path, query, body, token)
        if status == 200 and "page" in OPERATIONS[self.command, operation][1]:
            page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
            ((key, items),) = reply.items() if isinstance(reply, dict) else [(None, reply)]
            if len(items) > page * size:
                headers["Link"] = f'<{github.site}/api/v3{path}?page={page + 1}>; rel="next"'
            items = items[(page - 1) * size : page * size]
            reply = {key: items} if key else items
        if status == 302:
            headers["Location"] = reply["message"]
        content = json.dumps(reply).encode()
        if (self.command, status) == ("GET", 200):
            headers["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, content = 304, b""
        github.calls.append((self.command, operation, status, query | body, reply))
        self._send(status, headers, content)

    def _git(self, url, content):
        users = {t: ["x-access-token"] + ["git"] * t.startswith("ghp_") for t in self.github.tokens}
        allowed = {f"Basic {b64encode(f'{u}:{t}'.encode()).decode()}" for t in users for u in users[t]}
        if self.headers["Authorization"] not in allowed:
            return self._send(401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.github.repo.path.parent.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
        }
        output = subprocess.run(["git", "http-backend"], input=content, env=env, capture_output=True).stdout
        head, _, reply = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._send(int(headers.pop("Status", "200")[:3]), headers, reply)
