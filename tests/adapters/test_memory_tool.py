import asyncio
import random
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

import nafuda
from nafuda.adapters import AnthropicMemoryTool, AsyncAnthropicMemoryTool
from tests.adapters.support import SAMPLES, SECRET, both_ways, keys
from tests.support.model import Model, Step, say

FILE = "/memories/notes.md"


@pytest.fixture
def memory(me):
    return caller(AnthropicMemoryTool(me))


def caller(tool):
    return lambda command, path=None, **more: tool.call({"command": command, "path": path, **more})


def content(memory, path=FILE):
    return "\n".join(line.partition("\t")[2] for line in memory("view", path).split("\n")[1:])


def refusal(memory, *arguments, **more):
    with pytest.raises(ToolError) as caught:
        memory(*arguments, **more)
    return str(caught.value)


@both_ways
def test_the_six_commands_answer_in_the_documented_words(project, memory):
    assert memory("create", FILE, file_text="one\ntwo\n") == f"File created successfully at: {FILE}"
    assert memory("insert", FILE, insert_line=0, insert_text="zero\n") == f"The file {FILE} has been edited."
    assert memory("str_replace", FILE, old_str="two", new_str="2").endswith(
        ":\n     1\tzero\n     2\tone\n     3\t2\n     4\t"
    )
    moved = memory("rename", old_path=FILE, new_path="/memories/a/b/c.md")
    assert moved == f"Successfully renamed {FILE} to /memories/a/b/c.md"
    assert memory("view", "/memories/a/b/c.md", view_range=[2, 2]).endswith("numbers:\n     2\tone")
    assert memory("view", "/memories").split("\n")[1:] == [
        "11B\t/memories",
        "11B\t/memories/a/",
        "11B\t/memories/a/b/",
    ]
    (note,) = project.json("notes")
    assert (note["key"], note["text"], note["written_by"]["name"]) == ("a/b/c.md", "zero\none\n2", "main")
    assert memory("delete", "/memories/a/") == "Successfully deleted /memories/a"
    assert keys(project) == []


def test_mistakes_are_answered_in_the_documented_words(memory):
    memory("create", FILE, file_text="a\nb\na")
    memory("create", "/memories/dir/x", file_text="x")
    gone = "/memories/gone"
    assert refusal(memory, "view", gone) == f"The path {gone} does not exist. Please provide a valid path."
    assert refusal(memory, "create", FILE, file_text="") == f"Error: File {FILE} already exists"
    assert refusal(memory, "delete", gone) == f"Error: The path {gone} does not exist"
    assert "`a` in lines: 1, 3. Please" in refusal(memory, "str_replace", FILE, old_str="a", new_str="")
    assert "`z` did not appear verbatim" in refusal(memory, "str_replace", FILE, old_str="z", new_str="")
    assert refusal(memory, "insert", FILE, insert_line=4, insert_text="").endswith("of the file: [0, 3]")
    assert "destination /memories/dir already" in refusal(
        memory, "rename", old_path=FILE, new_path="/memories/dir"
    )
    assert "into itself" in refusal(memory, "rename", old_path="/memories/dir", new_path="/memories/dir/y")
    assert "is a file" in refusal(memory, "create", f"{FILE}/x", file_text="")
    assert "itself cannot" in refusal(memory, "delete", "/memories/.")
    assert "`file_text` must be a string" in refusal(memory, "create", gone)
    assert "view_range" in refusal(memory, "view", FILE, view_range=[3, 1])
    assert "view_range" in refusal(memory, "view", FILE, view_range="1-2")
    assert "Unknown command" in refusal(memory, "chmod", FILE)
    assert "64 KiB" in refusal(memory, "create", gone, file_text=" " * 70_000)


def test_a_replacement_without_new_text_deletes_and_a_range_may_come_as_a_string(memory):
    memory("create", FILE, file_text="keep drop\nnext")

    memory("str_replace", FILE, old_str=" drop")

    assert content(memory, FILE) == "keep\nnext"
    assert memory("view", FILE, view_range="[2, 2]") == memory("view", FILE, view_range=[2, 2])


def test_every_way_out_of_the_folder_is_refused(project, memory):
    memory("create", FILE, file_text="x")
    outside = [
        "",
        "notes.md",
        "/etc/passwd",
        "/memoriesX",
        "/memories/../x",
        "/memories/a/..",
        "/memories/..\\x",
    ]
    disguised = ["%2e%2e%2fx", "%252e%252e/x", "a%2fb", "．．/x", ".. /x", "a\0b", "a\nb", "a" * 600, SECRET]
    disguised += [".\u200d./x", "a\u202eb", "a\u2028b"]
    for path in [*outside, *(f"/memories/{rest}" for rest in disguised)]:
        assert refusal(memory, "create", path, file_text="y")
        assert refusal(memory, "rename", old_path=FILE, new_path=path)
        assert "does not exist" not in refusal(memory, "delete", path)
    assert keys(project, "--all") == ["notes.md"]


@pytest.mark.parametrize("name", ["日本語\u3000メモ", "می\u200cخواهم", "👩\u200d💻", "\U0001fae9"])
def test_a_file_may_be_named_in_any_script(memory, name):
    memory("create", f"/memories/{name}.md", file_text="x")

    assert memory("view", "/memories").endswith(f"/memories/{name}.md")


def test_a_file_comes_back_exactly(memory):
    for number, text in enumerate(
        ["", " \n\t", "(empty)", "  a  \n\n", "a\r\nb\nc\r\r\nd\r\n", "\u3000税\rx", "a", "a"]
    ):
        memory("create", f"/memories/{number}", file_text=text)
        assert content(memory, f"/memories/{number}") == text


def test_names_that_make_the_same_key_stay_apart(project, memory):
    project.open("main").remember("An ordinary note", key="a-b")
    for name in ("a b", "a-b", "a  b"):
        memory("create", f"/memories/{name}", file_text=name)
    assert [content(memory, f"/memories/{name}") for name in ("a b", "a-b", "a  b")] == ["a b", "a-b", "a  b"]
    assert len(keys(project)) == 4


@pytest.mark.peer
def test_random_edits_give_what_the_reference_back_end_gives(memory, tmp_path):
    reference, chance = caller(BetaLocalFilesystemMemoryTool(str(tmp_path))), random.Random(6)

    def text():
        return "".join(chance.choices(["a", "b", "é", " ", "\n", "\r\n"], k=chance.randrange(5)))

    def outcome(tool, command, arguments):
        try:
            return tool(command, **arguments)
        except ToolError:
            return "refused"

    for _ in range(300):
        path, other = (f"/memories/{chance.choice('abc')}" for _ in range(2))
        call = chance.choice([
            ("create", {"path": path, "file_text": text()}),
            ("str_replace", {"path": path, "old_str": text(), "new_str": text()}),
            ("insert", {"path": path, "insert_line": chance.randrange(-1, 4), "insert_text": text()}),
            ("rename", {"old_path": path, "new_path": other}),
            ("delete", {"path": other if path == other else "/memories/none"}),
        ])  # fmt: skip
        for each in (call, ("view", {"path": path})):
            assert outcome(memory, *each) == outcome(reference, *each), call


def test_a_full_shelf_is_a_tool_error_that_changes_nothing(project, memory):
    for name in "abc":
        memory("create", f"/memories/d/{name}", file_text=name * 650)
    said = refusal(memory, "create", FILE, file_text="x" * 400)
    assert "of 2,200 bytes" in said and "delete files" in said and "[d/a " in said
    assert "of 2,200 bytes" in refusal(
        memory, "rename", old_path="/memories/d", new_path="/memories/" + "e" * 99
    )
    assert "Stop trying" in refusal(memory, "insert", "/memories/d/a", insert_line=0, insert_text="x" * 400)
    assert keys(project) == ["d/a", "d/b", "d/c"]


def test_secrets_are_masked_and_the_model_is_told(memory):
    assert "masked" in memory("create", FILE, file_text=f"Use {SECRET}\n")
    assert content(memory) == "Use [secret]\n"


def test_a_persons_correction_shows_and_cannot_be_changed(project, me, memory):
    memory("create", "/memories/d/mine", file_text="mine")
    memory("create", "/memories/d/port", file_text=" 5432\n")
    project.json("remember", "5433", "--key", "d/port")
    assert content(memory, "/memories/d/port") == "5433"
    assert "A person wrote" in refusal(memory, "str_replace", "/memories/d/port", old_str="33", new_str="")
    assert "A person wrote" in refusal(memory, "delete", "/memories/d")
    assert "A person wrote" in refusal(memory, "rename", old_path="/memories/d", new_path="/memories/e")
    assert keys(project) == ["d/mine", "d/port"]
    AnthropicMemoryTool(me).clear_all_memory()
    assert keys(project) == ["d/port"]


def test_other_notes_can_be_read_and_only_the_agents_own_deleted(me, memory):
    me.remember("Orders use cents", key="money")
    me.remember("Deploy on Tuesdays", key="../deploy", at="project")
    assert memory("view", "/memories").endswith("/memories/nafuda/money")
    assert content(memory, "/memories/nafuda/-deploy").endswith("by agent:main] Deploy on Tuesdays")
    assert "cannot be edited" in refusal(
        memory, "insert", "/memories/nafuda/money", insert_line=0, insert_text="x"
    )
    assert "another folder" in refusal(memory, "create", "/memories/nafuda/new", file_text="x")
    assert "shared" in refusal(memory, "delete", "/memories/nafuda")
    memory("delete", "/memories/nafuda/money")
    assert [note.key for note in me.notes()] == ["../deploy"]


def test_imported_files_are_there(project, memory):
    project.json("import", SAMPLES / "anthropic-memory")
    folder = next((SAMPLES / "anthropic-memory").rglob("memories"))
    for key in keys(project) or pytest.fail("nothing was imported"):
        assert content(memory, f"/memories/{key}") == (folder / key).read_text("utf-8").strip()


def test_concurrent_edits_all_hold(project, memory):
    memory("create", FILE, file_text="")
    others = [caller(AnthropicMemoryTool(project.open("main"))) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: others[n % 4]("insert", FILE, insert_line=0, insert_text=str(n)), range(24)))
    assert sorted(map(int, content(memory).split())) == list(range(24))


def test_a_model_never_writes_as_the_person(project):
    with pytest.raises(nafuda.IdentityUnclear, match="agent=NAME"):
        AnthropicMemoryTool(project.open())


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['anthropic'] = None; from nafuda.adapters import AnthropicMemoryTool"
    assert (
        "Install nafuda[anthropic]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


class ThreadKeepingModel(Model):
    """The runner sends its tools once, and after that only what is new in the thread."""

    def answer(self, request):
        request.body.setdefault("tools", self.everything and self.everything[0].body["tools"])
        return super().answer(request)


@pytest.mark.peer
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_the_sdks_tool_runner_drives_it(project, me, is_async):
    def use(command, **arguments):
        return Step(tools={"claude": ("memory", {"command": command, "path": FILE, **arguments})})

    model = ThreadKeepingModel(socket.create_server(("127.0.0.1", 0)))
    model.script(
        use("create", file_text="Cents"),
        use("insert", insert_line=1, insert_text="x" * 3000),
        use("view"),
        say("Done."),
    )
    where = {"base_url": model.url, "api_key": "none", "max_retries": 0}
    asked = {"model": "m", "max_tokens": 99, "stream": True, "messages": [{"role": "user", "content": "Go"}]}

    async def run():
        async with anthropic.AsyncAnthropic(
            **where, http_client=anthropic.DefaultAsyncHttpxClient(trust_env=False)
        ) as client:
            await client.beta.messages.tool_runner(tools=[AsyncAnthropicMemoryTool(me)], **asked).until_done()

    try:
        if is_async:
            asyncio.run(run())
        else:
            with anthropic.Anthropic(
                **where, http_client=anthropic.DefaultHttpxClient(trust_env=False)
            ) as client:
                client.beta.messages.tool_runner(tools=[AnthropicMemoryTool(me)], **asked).until_done()
    finally:
        model.close()

    created, refused, viewed = (each.body["messages"][-1]["content"][0] for each in model.requests[1:])
    assert model.requests[0].body["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    assert created["content"].startswith("File created") and viewed["content"].endswith("1\tCents")
    assert refused["is_error"] and "2,200 bytes" in str(refused["content"])
    assert keys(project) == ["notes.md"]
