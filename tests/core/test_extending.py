"""The two lists by which a feature joins a session: a prompt's providers, and the subscribers to events."""

from nafuda.base import events
from nafuda.sessions import prompt, subscribers
from nafuda.sessions.prompt import PromptContext, Provider


def test_providers_share_one_budget_in_order_and_leave_what_later_ones_reserve(project, monkeypatch):
    def greedy(letter):
        return lambda ctx, session, event, budget: PromptContext(session, letter * budget)

    project.configure("[ceilings]\nprompt = 1000")
    providers = [Provider(greedy("a")), Provider(greedy("b")), Provider(greedy("c"), reserved_percent=30)]
    monkeypatch.setattr(prompt, "PROVIDERS", providers)
    session = project.session()
    session.start()

    assert session.prompt().context == "a" * 700 + "c" * 300


def test_a_subscriber_sees_what_earlier_ones_did_and_adds_to_the_reply(project, monkeypatch):
    def report(ctx, state):
        state.add_reply(notice=f"{ctx.agent.name} ended with {state.session.outcome}")

    monkeypatch.setitem(
        subscribers.SUBSCRIBERS, events.TURN_END, [*subscribers.SUBSCRIBERS[events.TURN_END], report]
    )
    session = project.session()
    session.start()

    assert session.answer("It works.").notice == "main ended with It works."
