"""A model that follows a script, behind Anthropic's Messages API and OpenAI's Responses API.

`python mock_model.py PORT` needs only the standard library, so it runs in a pod as it is. It keeps no
state: the script is in the prompt (see `script`), and the number of tool results says which step is next.
It logs those results (see `results`).
"""

import base64
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def script(*steps):
    """A step is {"write": path, "text": ...}, {"tool": MCP tool, "arguments": ...} or {"refuse": status}."""
    return f"SCRIPT:{_pack(steps)}"


def results(log):
    """What each step's tool answered in the latest conversation, from the model's log."""
    return _unpack("RESULTS", log)


def _pack(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


def _unpack(label, text):
    found = re.findall(label + r":([A-Za-z0-9+/=]+)", text)
    return json.loads(base64.b64decode(found[-1])) if found else []


def _tool_results(request):
    for item in request.get("messages") or request.get("input") or ():
        if item.get("type") == "custom_tool_call_output":
            yield item["output"]
        elif isinstance(item.get("content"), list):
            yield from (part["content"] for part in item["content"] if part.get("type") == "tool_result")


def _messages(step, call):
    if "write" in step:
        name, arguments = "Write", {"file_path": step["write"], "content": step["text"]}
    else:
        name, arguments = f"mcp__hedgerow__{step.get('tool')}", step.get("arguments")
    if step:
        block = {"type": "tool_use", "id": call, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if step else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _responses(step, call):
    if "write" in step:
        added = "".join(f"+{line}\n" for line in step["text"].splitlines())
        patch = f"*** Begin Patch\n*** Add File: {step['write']}\n{added}*** End Patch\n"
        name, argument = "apply_patch", patch
    else:
        name, argument = f"mcp__hedgerow__{step.get('tool')}", step.get("arguments")
    if step:
        # Codex offers its default model one tool, which runs JavaScript that calls the others.
        code = f"text(await tools.{name}({json.dumps(argument)}))"
        item = {"type": "custom_tool_call", "call_id": call, "name": "exec", "input": code}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    return [
        {"type": "response.created", "response": {"id": call}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call}},
    ]


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_error(426)  # Codex then gives up on WebSockets at once.

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        api = {"/v1/messages": _messages, "/v1/responses": _responses}.get(self.path.partition("?")[0])
        if api is None:
            return self.send_error(404)
        request = json.loads(body)
        answers = [json.dumps(result) for result in _tool_results(request)]
        steps = _unpack("SCRIPT", body)[len(answers) :]
        step = steps[0] if steps else {}
        if "refuse" in step:
            error = {"type": "error", "error": {"type": "refused", "message": "The mock model refuses."}}
            return self._send(step["refuse"], "application/json", json.dumps(error))
        if answers:
            print(f"RESULTS:{_pack(answers)}", flush=True)
        events = api(step, f"call_{len(answers)}")
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("", int(sys.argv[1])), Model).serve_forever()
