"""The console in Chromium: every action, the keyboard, accessibility, and other origins' pages."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.console import shop
from tests.console.support import click, press, running, said
from tests.support import tools
from tests.turns.talking import DECISION, PNPM, have_recalled, say, say_in_sessions

pytestmark = pytest.mark.browser

INSPECT = """async (options) => {
  const { violations } = await axe.run({ ...options, resultTypes: ["violations"], preload: false });
  return {
    findings: violations.map((each) => [each.id, each.nodes[0].html]),
    fits: document.documentElement.scrollWidth <= innerWidth,
    markup: document.querySelectorAll("main i, main img").length,
  };
}"""


def notes(project):
    return {note["key"]: note for note in project.json("notes")}


def test_the_queue_is_worked_through_by_keyboard_alone(project, page):
    main = project.open("main")
    subjects = ("rule", "skill", "forget", "move", "lifetime", "edit", "keep", "partner", "merge")
    for subject in subjects:
        main.remember(f"About {subject}", key=subject, at="project")

    def act(subject, key, *typed):
        page.locator("[data-item]", has_text=f"About {subject}").first.focus()
        press(page, key)
        for each in typed:
            page.keyboard.type(each[1:]) if each.startswith("=") else press(page, each)
        return said(page)

    press(page, "2")
    page.wait_for_url("**/queue")
    press(page, "n", "n", "ArrowDown", "p")
    expect(page.locator("[data-item]").nth(1)).to_be_focused()

    assert "Merged 2" in act("merge", "m", *["Tab"] * 8, "Space", "Control+Enter")
    assert notes(project)["merge"]["text"] == "About merge\nAbout partner"
    assert "Kept keep" in act("keep", "k")
    expect(page.locator("[data-item]:focus")).to_have_count(1)
    act("edit", "e", "=, fixed", "Control+Enter")
    assert notes(project)["edit"]["text"] == "About edit, fixed"
    act("lifetime", "l", "=2d", "Enter")
    assert notes(project)["lifetime"]["expires_at"]
    act("move", "a", "End", "Control+Enter")
    assert notes(project)["move"]["at"] == "agent"
    act("skill", "s", "=deploy", "Tab", "=Use when deploying", "Enter")
    assert "About skill" in (project.root / ".nafuda/skills/deploy/SKILL.md").read_text()
    act("rule", "r", "Control+Enter")
    assert "# Rules\n- About rule" in project.json("brief")["text"]
    act("forget", "f")
    assert notes(project).keys() == {"merge", "keep", "edit", "lifetime", "move"}
    expect(page.get_by_text("Nothing to review")).to_be_visible()

    press(page, "u", "u")
    assert notes(project).keys() >= {"forget", "rule"}
    assert "# Rules" not in project.json("brief")["text"]


def test_an_agents_skill_is_edited_kept_and_removed(project, page):
    files = [
        project.write(
            f".nafuda/agents/main/skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: D\n---\nGo.\n"
        )
        for name in ("one", "two", "three")
    ]
    page.goto(f"{page.root}queue")
    click(page.locator("li", has_text="name: one"), "Edit")
    page.keyboard.type("Then stop.")
    click(page, "Save")
    click(page.locator("li", has_text="name: two"), "Keep")
    click(page.locator("li", has_text="name: three"), "Forget")
    assert files[0].read_text().endswith("Go.\nThen stop.\n") and files[1].exists() and not files[2].exists()
    expect(page.get_by_text("Nothing to review")).to_be_visible()


def test_the_rest_of_the_actions_by_mouse(project, page):
    main = project.open("main")
    main.send("human", "Which currency?")
    click(page, "Pause wake-ups")
    assert project.json("status")["paused"]
    click(page, "Resume wake-ups")
    assert not project.json("status")["paused"]

    press(page, "g")
    page.wait_for_url("**/agents")
    page.get_by_role("link", name="main").click()
    page.wait_for_url("**/agents/main")
    click(page, "Edit the passport")
    page.keyboard.type("Be brief.")
    click(page, "Save and approve")
    click(page, "Add")
    page.keyboard.type("Prices are in yen")
    click(page, "Add the note")
    expect(page.locator("#briefing pre")).to_contain_text("Be brief.")
    expect(page.locator("#briefing pre")).to_contain_text("Prices are in yen")
    click(page, "More")
    click(page, "Forget")
    assert notes(project) == {}

    press(page, "/")
    page.get_by_role("searchbox").fill("yen")
    press(page, "Enter")
    page.get_by_role("link", name="include what was forgotten").click()
    page.wait_for_url("**history=1")
    click(page, "Restore")
    assert len(notes(project)) == 1

    page.goto(f"{page.root}mail")
    press(page, "n", "Enter")
    page.wait_for_url("**/mail/*")
    click(page, "Mark as read")
    assert project.json("inbox") == []
    page.get_by_label("Reply").fill("Yen.")
    page.get_by_label("Wake it").check()
    click(page, "Send")
    expect(page.get_by_label("Reply")).to_be_empty()
    page.goto(f"{page.root}mail")
    click(page, "Write")
    page.get_by_role("textbox", name="Message").fill("A new matter")
    click(page, "Send")
    assert [(each.text, each.wake) for each in main.inbox()] == [("Yen.", True), ("A new matter", False)]

    project.write(".nafuda/rules.md", "- Run the tests.\n")
    page.goto(f"{page.root}approvals")
    click(page, "Approve")
    assert "Run the tests" in project.json("brief")["text"]


def test_a_draft_outlives_another_action_a_conflict_and_the_console_itself(project, tab):
    main = project.open("main")
    first, second = (main.remember(f"Note {key}", key=key) for key in "ab")
    with running(project.root, wait=True) as console:
        tab.goto(console.url)
        tab.goto(f"{tab.url}agents/main")
        tab.locator(f"#{first.id}").focus()
        press(tab, "e")
        tab.keyboard.type(" for keeps")  # none of these letters acts
        tab.once("dialog", lambda dialog: dialog.dismiss())
        press(tab, "Escape")
        main.remember("Note a, by the agent", key="a")
        tab.locator(f"#{second.id}").focus()
        press(tab, "f")
        click(tab, "Save")
        expect(tab.locator("form.editor")).to_contain_text("Note a, by the agent")
        assert [note["text"] for note in project.json("notes")] == ["Note a, by the agent"]
    click(tab, "Save")
    assert "did not answer" in said(tab)
    expect(tab.locator("textarea")).to_have_value("Note a for keeps")


def test_a_second_click_or_a_held_key_is_one_action(project, page):
    main = project.open("main")
    for key in "abc":
        main.remember(f"About {key * 5}", key=key, at="project")
    page.goto(f"{page.root}queue")
    page.evaluate("window.now = 0; performance.now = () => window.now")

    def click_at(box):
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        page.wait_for_selector("body:not([aria-busy])")

    press(page, "n", "k", "k")
    assert len(project.json("review")) == 2
    forget = page.get_by_role("button", name="Forget", exact=True).first
    click_at(box := forget.bounding_box())
    assert forget.bounding_box() == box
    page.evaluate("window.now += 250")
    click_at(box)
    assert len(notes(project)) == 2

    press(page, "e", "!")
    main.remember("Corrected meanwhile", key=project.json("review")[0]["key"], at="project")
    page.keyboard.down("Control")
    for _ in range(3):
        page.keyboard.down("Enter")
        page.wait_for_selector("body:not([aria-busy])")
        page.evaluate("window.now += 5000")
    expect(page.locator("form.editor")).to_contain_text("Corrected meanwhile")
    page.keyboard.up("Enter")
    press(page, "Enter")
    assert "Rewrote" in said(page)


def test_what_was_said_becomes_a_note_or_a_rule_and_a_recalled_turn_is_ended(project, page):
    have_recalled(project)
    say_in_sessions(project, PNPM)
    page.goto(f"{page.root}queue")
    items = page.locator("[data-item]")

    def check(position, keys, notice):
        items.nth(position).focus()
        press(page, *keys)
        assert notice in said(page) and items.count() == 1
        briefing = project.json("brief")["text"]
        press(page, "u")
        assert items.count() == 2
        return briefing

    assert "by human] we use pnpm here" in check(0, "+", "Remembered")
    assert "we use pnpm here!" in check(0, ["e", "!", "Control+Enter"], "Remembered")
    assert "pnpm" in check(0, "r", "a rule").partition("# Memory")[0]
    check(0, "f", "Dismissed")
    check(1, "f", "Forgot the turn")
    check(1, "k", "Kept the turn")
    page.get_by_role("link", name="said").first.click()
    expect(page.locator(".turn:target")).to_contain_text(PNPM[-1])


def test_search_leads_to_a_turn_deep_in_its_session_where_it_is_forgotten_and_restored(project, page):
    session = say(project, *(f"Step {number}" for number in range(52)), DECISION)
    page.goto(f"{page.root}search?q=auditors+rounding")
    page.get_by_role("link", name="a turn in a session of main").first.click()
    expect(page.get_by_text("Turns 51 to 53 of 53").first).to_be_visible()
    expect(page.locator(".turn:focus")).to_contain_text(DECISION)
    for key, state in (("f", "void"), ("+", "archived"), ("u", "void")):
        press(page, key)
        assert project.json("sessions", session.id)["turns"][-1]["state"] == state
    expect(page.locator(".turn:focus")).to_contain_text("forgotten by human")
    page.get_by_role("link", name="Earlier").first.click()
    expect(page.locator(".turn")).to_have_count(50)


def test_every_page_is_accessible_in_light_and_dark_and_fits_a_phone(project, page, visitor):
    shop.fill_with(project, shop.HOSTILE + "long" * 15)
    project.add_agent("w" * 64).send("human", "Wide")
    have_recalled(project)
    say_in_sessions(project, [f"Use <i>pnpm</i>.\n{shop.HOSTILE}"] * 3)
    axe = tools.npm_package("axe-core-4.10.3", "axe-core@4.10.3") / "node_modules/axe-core/axe.min.js"
    page.add_init_script(path=axe)
    # Each look at a page begins in the view that the last one ended in, since a change of view is slow.
    views = [("light", 1200, {}), ("dark", 340, {"runOnly": ["color-contrast", "link-in-text-block"]})]

    def check():
        for scheme, width, options in views:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(INSPECT, options) == {"findings": [], "fits": True, "markup": 0}, (
                page.url,
                scheme,
            )
        views.reverse()

    lists = {name: visitor.get(name) for name in ("tasks", "agents", "queue", "mail", "runs", "sessions")}
    details = [
        lists["queue"].link("notes/"),
        lists["tasks"].link("tasks/"),
        lists["mail"].link("mail/"),
        lists["runs"].link("runs/"),
    ]
    for path in (
        "",
        *lists,
        *details,
        lists["sessions"].link("session?"),
        "approvals",
        "rules",
        "search?q=after+pnpm&history=1",
    ):
        page.goto(str(visitor.root.join(path)))
        check()

    # An agent's page, with every kind of form open at once, a refusal, a notice and the list of keys.
    for number in range(4):
        project.open("api").remember(f"Note {number}")
    page.goto(f"{page.root}agents/api")
    for number, key in enumerate("kelamsr"):
        page.locator("[data-item]").nth(number).focus()
        press(page, key)
    page.get_by_role("textbox", name="Lifetime", exact=True).fill("soon")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    for name in ("Add", "Edit the passport"):
        click(page, name)
    assert page.locator("form.editor").count() == 8 and shop.SHOWN in page.locator("main").inner_text()
    check()
    page.locator("main").focus()
    press(page, "?")
    expect(page.get_by_label("Use single keys")).to_be_visible()
    check()


def test_a_page_on_another_port_can_read_and_change_nothing_and_gets_no_cookie(project, console, page):
    note = project.json("remember", "Orders use integer cents")
    cookies = []
    markup = (
        f'<form method="post" action="{page.root}do/forget"><input name="ref" value="{note["id"]}"><button>Go</button>'
        f'</form><iframe src="{page.root}agents/main"></iframe><a href="{console.url}">The link</a>'
    )

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{markup}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        other = page.context.new_page()
        other.goto(address := f"http://127.0.0.1:{server.server_port}/")
        read = "url => fetch(url, {credentials: 'include'}).then(r => r.text(), () => 'stopped')"
        assert other.evaluate(read, f"{page.root}agents/main") == "stopped"
        assert "cents" not in other.frames[1].content()
        other.get_by_role("button").click()
        expect(other.get_by_text("nothing was done")).to_be_visible()

        # The link itself works from anywhere, as from a terminal in a web page.
        page.context.clear_cookies()
        other.goto(address.replace("127.0.0.1", "localhost"))
        other.get_by_role("link").click()
        expect(other.get_by_role("heading", name="Nothing needs you")).to_be_visible()
        server.shutdown()
    assert set(cookies) == {None} and len(project.json("notes")) == 1
