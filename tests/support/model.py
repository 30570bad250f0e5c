"""A scripted model that speaks the wire formats of all four clients and records what it is sent.

    model.script(call("remember", text="Orders use cents"), say("Noted."), when="You are api")

A request takes the next step of the first unfinished script whose `when` it contains; with none, the answer
is "done". Side requests (titles, summaries) take no step.
"""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "<summary>Summary of the work so far.</summary>"
_ASKS_FOR_SUMMARY = ("create a detailed summary of", "CONTEXT CHECKPOINT COMPACTION")


@dataclass
class Step:
    text: str = ""
    tools: dict = field(default_factory=dict)  # for each client: (tool name, arguments)
    tokens: int = 100
    status: int = 200

    def filling_context(self, tokens=900_000):
        """The same step, reporting so many input tokens that the client compacts."""
        return Step(self.text, self.tools, tokens)

    def after_saying(self, text):
        """The same call of a tool, with some words before it."""
        return Step(text, self.tools, self.tokens)


def say(text):
    return Step(text)


def fail(status):
    """An HTTP error. This step is never used up, so retries fail too."""
    return Step(status=status)


def call(tool, /, **arguments):
    """A call of one of nafuda's MCP tools."""
    prefixes = {"claude": "mcp__nafuda__", "codex": "mcp__nafuda__", "gemini": "mcp_nafuda_"}
    prefixes["opencode"] = "nafuda_"
    return Step(tools={client: (prefix + tool, arguments) for client, prefix in prefixes.items()})


def shell(command):
    return Step(
        tools={
            "claude": ("Bash", {"command": command}),
            "codex": ("exec_command", {"cmd": command}),
            "gemini": ("run_shell_command", {"command": command}),
            "opencode": ("bash", {"command": command, "description": "Run it"}),
        }
    )


def write(path, line):
    """Create a file of one line with the client's own editing tool."""
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
    return Step(
        tools={
            "claude": ("Write", {"file_path": str(path), "content": f"{line}\n"}),
            "codex": ("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"}),
            "gemini": ("write_file", {"file_path": str(path), "content": f"{line}\n"}),
            "opencode": ("write", {"filePath": str(path), "content": f"{line}\n"}),
        }
    )


def edit(path, old, new):
    """The steps that change a line of a file with the client's own tools, which want it read first."""
    path = str(path)
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
    read = {
        "claude": ("Read", {"file_path": path}),
        "codex": ("exec_command", {"cmd": f"cat {path}"}),
        "gemini": ("read_file", {"file_path": path}),
        "opencode": ("read", {"filePath": path}),
    }
    strings = {"file_path": path, "old_string": old, "new_string": new}
    change = {
        "claude": ("Edit", strings),
        "codex": ("apply_patch", patch),
        "gemini": ("replace", {**strings, "instruction": "Change the line"}),
        "opencode": ("edit", {"filePath": path, "oldString": old, "newString": new}),
    }
    return Step(tools=read), Step(tools=change)


def delegate(task):
    """Start a subagent."""
    job = {"description": "Help", "prompt": task}
    return Step(
        tools={
            "claude": ("Agent", {**job, "subagent_type": "general-purpose", "run_in_background": False}),
            "codex": (
                "collaboration__spawn_agent",
                {"task_name": "help", "message": task, "fork_turns": "none"},
            ),
            "gemini": ("invoke_agent", {"agent_name": "generalist", "prompt": task}),
            "opencode": ("task", {**job, "subagent_type": "general"}),
        }
    )


@dataclass
class Request:
    client: str
    body: dict

    @property
    def text(self):
        """All that the model reads except tool schemas, in order."""
        fields = ("system", "instructions", "systemInstruction", "messages", "input", "contents")
        return "\n".join(_strings([self.body.get(name) for name in fields]))

    @property
    def tools(self):
        """The names of the tools on offer, and the words of their schemas. Codex lists them among its input."""
        listed = [item["tools"] for item in self.body.get("input", []) if _lists_tools(item)]
        return list(_strings([self.body.get("tools"), listed]))

    @property
    def is_side(self):
        last = "\n".join(_strings((self.body.get("messages") or self.body.get("input") or [])[-2:]))
        return not self.tools or any(words in last for words in _ASKS_FOR_SUMMARY)


def _lists_tools(item):
    return isinstance(item, dict) and item.get("type") == "additional_tools"


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from () if _lists_tools(item) else _strings(item)


class Model:
    """`requests` are those of the conversation itself; `everything` has the side requests too."""

    def __init__(self, listener):
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.everything, self._scripts, self._lock = [], [], threading.Lock()
        self._server = ThreadingHTTPServer(None, _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self._server.model = listener, self
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    @property
    def requests(self):
        return [request for request in self.everything if not request.is_side]

    def script(self, *steps, when=""):
        """A step may be a function that makes one from the request."""
        self._scripts.append((when, list(steps)))

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        with self._lock:
            self.everything.append(request)
            if request.is_side:
                return say(SUMMARY)
            steps = next((steps for when, steps in self._scripts if steps and when in request.text), None)
            if not steps:
                return say("done")
            step = steps.pop(0) if getattr(steps[0], "status", 200) == 200 else steps[0]
        return step(request) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        client = next((client for end, client in _ENDPOINTS.items() if path.endswith(end)), None)
        if not client:
            return self._send(404, "application/json", "{}")
        step = self.server.model.answer(Request(client, body))
        if step.status != 200:
            error = {"type": "scripted_error", "code": step.status, "message": "scripted failure"}
            return self._send(step.status, "application/json", json.dumps({"type": "error", "error": error}))
        events = list(_FORMATS[client](step, *step.tools.get(client, (None, None))))
        if path.endswith(":generateContent"):
            return self._send(200, "application/json", json.dumps(events[0]))
        return self._send(200, "text/event-stream", "".join(map(_server_sent, events)))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _messages(step, tool, arguments):
    usage = {"input_tokens": step.tokens, "output_tokens": 10}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": "claude-opus-5-5"}
    blocks = []
    if step.text or not tool:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}))
    if tool:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": tool, "input": {}}
        blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _responses(step, tool, arguments):
    items = []
    if step.text or not tool:
        content = [{"type": "output_text", "text": step.text}]
        items.append({"type": "message", "role": "assistant", "id": _new_id("msg"), "content": content})
    if tool and "__" in tool:
        namespace, _, name = tool.rpartition("__")
        item = {"type": "function_call", "call_id": _new_id("call"), "name": name, "namespace": namespace}
        items.append(item | {"arguments": json.dumps(arguments)})
    elif tool:  # its models reach the shell and the editor only from JavaScript
        script = f"const done = await tools.{tool}({json.dumps(arguments)}); text(done?.output ?? done)"
        items.append(
            {"type": "custom_tool_call", "call_id": _new_id("call"), "name": "exec", "input": script}
        )
    response = {"id": _new_id("resp")}
    usage = {"input_tokens": step.tokens, "output_tokens": 10, "total_tokens": step.tokens + 10}
    yield {"type": "response.created", "response": response}
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _generate_content(step, tool, arguments):
    """Words are streamed in pieces, which may end in the middle of one."""
    *pieces, last = [{"text": step.text[start : start + 50]} for start in range(0, len(step.text) or 1, 50)]
    parts = [last] if step.text or not tool else []
    parts += [{"functionCall": {"name": tool, "args": arguments}}] if tool else []
    usage = {"promptTokenCount": step.tokens, "candidatesTokenCount": 10, "totalTokenCount": step.tokens + 10}
    for piece in pieces:
        yield {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


def _chat_completions(step, tool, arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    tool_call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
    delta = {"content": step.text or None, "tool_calls": [tool_call]} if tool else {"content": step.text}
    usage = {"prompt_tokens": step.tokens, "completion_tokens": 10, "total_tokens": step.tokens + 10}
    finish = "tool_calls" if tool else "stop"
    yield {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}
    yield "[DONE]"


_ENDPOINTS = {
    "/messages": "claude",
    "/responses": "codex",
    "enerateContent": "gemini",
    "/chat/completions": "opencode",
}
_FORMATS = {"claude": _messages, "codex": _responses, "gemini": _generate_content}
_FORMATS["opencode"] = _chat_completions
