"""Whatever a user does, no request or share link holds a secret out of force, and none in force is lost.

The stand-in repeats every secret that it is shown, so each spreads through later answers in every chat.
A secret is out of force, too, wherever a separate project's bounds lie between its chat and the request's.
"""

import random
import re
from dataclasses import dataclass, replace

import pytest
from sqlalchemy import select

from database import db
from models import Chat, Project, Turn, User
from replies.prompt import CONTINUE
from tests.api.mcp_client import McpUser
from tests.api.openai_client import Program
from tests.sharing.links import share
from tests.stand_in import Call, Finish
from tests.visitor import Visitor

STEPS = 48
SECRET = re.compile(r"\bqz[a-z]{5}\b")
THINGS = ["boat", "locker", "horse", "violin", "garden", "bicycle", "dentist", "船", "保险箱", "自行车"]


def repeating(received):
    return [" ".join(["Noted:", *sorted(set(SECRET.findall(received.text)))])]


def looking_up_and_repeating(received):
    """Its calls repeat the secrets too. Some answers are cut short, and hold them only in those calls."""
    secrets = sorted(set(SECRET.findall(received.text)))
    if received.may_call and not received.calls:
        return [Call("search_memory", {"query": " ".join([received.messages[-1][1][-40:], *secrets])})]
    if len(received.calls) == 1 and (chats := re.findall(r"chat_id=(\w+)", received.text)):
        said = re.findall(r"(?:My|我的).{1,20} qz[a-z]{5}", received.text) or ["nothing"]
        return [
            Call("read_chat", {"chat_id": chats[0]}),
            Call("search_memory", {"query": " ".join(secrets)}),
            Call("remember", {"text": said[0]}),
        ]
    if len(secrets) % 2 and CONTINUE not in received.text:
        return ["Well", Finish("MAX_TOKENS")]
    return repeating(received)


@dataclass(frozen=True)
class Secret:
    chat: str
    thing: str
    forgotten: bool = False
    deleted: bool = False


class Person:
    """Does one thing at a time, and keeps their own account of what the model may know."""

    def __init__(self, visitor, chance, stand_in, add_user, cli, folder):
        self.visitor, self.chance, self.stand_in = visitor, chance, stand_in
        self.add_user, self.cli, self.folder = add_user, cli, folder
        self.secrets, self.binned, self.erased, self.exports = {}, set(), set(), []
        self.done, self.ages = [], {}
        #: By link, its chat and the secrets of its questions.
        self.links = {}
        #: By user and reach. Each lasts through whatever then becomes of its project.
        self.programs = {}

    def in_force(self):
        gone = self.binned | self.erased
        return {
            word for word, it in self.secrets.items() if not (it.forgotten or it.deleted or it.chat in gone)
        }

    def rows(self, *columns, where=True):
        with self.visitor.app.app_context():
            query = (
                select(*columns)
                .select_from(Turn)
                .join(Chat)
                .join(User)
                .where(User.name == self.visitor.name, where)
            )
            return db.session.execute(query.order_by(Turn.id)).all()

    def projects(self):
        """Whether each is separate, by its id."""
        with self.visitor.app.app_context():
            own = select(Project.id, Project.separate).join(User).where(User.name == self.visitor.name)
            return dict(db.session.execute(own.where(~Project.binned).order_by(Project.name)).all())

    def sides(self):
        """By chat, the separate project that it is in, if any."""
        separate = self.projects()
        return {
            origin: project if separate.get(project) else None
            for origin, project in self.rows(Chat.origin, Chat.project_id)
        }

    def in_force_here(self):
        [(origin,), *_] = self.rows(Chat.origin, where=Chat.id == self.visitor.chat_url.removeprefix("/c/"))
        sides = self.sides()
        return {word for word in self.in_force() if sides[self.secrets[word].chat] == sides[origin]}

    def check_requests(self):
        """Those since the last check, which must all have come from the open chat."""
        for request in self.stand_in.requests:
            assert set(SECRET.findall(request.text)) <= self.in_force_here(), self.done
        self.stand_in.requests.clear()

    def program(self, side, *, stores_chats=False):
        """With a token for this separate project, or for all that is shared."""
        if (key := (self.visitor.name, side, stores_chats)) not in self.programs:
            self.programs[key] = Program(self.visitor, side or "all", stores_chats=stores_chats)
        return self.programs[key]

    def ask_through_api(self, side, text, *, stores_chats=False):
        """Returns the secrets that the model or the client was given."""
        self.check_requests()
        response = self.program(side, stores_chats=stores_chats).complete(text)
        reached = set(SECRET.findall(str([response, *(request.text for request in self.stand_in.requests)])))
        self.stand_in.requests.clear()
        sides = self.sides()
        allowed = {word for word in self.in_force() if sides[self.secrets[word].chat] == side}
        assert reached <= allowed | set(SECRET.findall(text)), self.done
        return reached

    def check_mcp(self):
        """With a token for shared memory, and one for each separate project. Returns the secrets got."""
        apart = [project for project, separate in self.projects().items() if separate]
        return set().union(*map(self.check_mcp_token, [None, *apart]))

    def check_mcp_token(self, side):
        client, sides = McpUser(self.visitor.app, self.program(side).token), self.sides()
        chats = sorted({chat_id for (chat_id,) in self.rows(Chat.id)})
        reached = set(SECRET.findall(client.everything([" ".join(self.secrets)], chats)))
        assert reached <= {word for word in self.in_force() if sides[self.secrets[word].chat] == side}, (
            self.done
        )
        return reached

    def any_project(self):
        return self.chance.choice([None, *self.projects()])

    def chat_url(self, origin):
        return f"/c/{self.rows(Chat.id, where=Chat.origin == origin)[0][0]}"

    def turn_url(self, word):
        return "/c/{}/turns/{}".format(*self.rows(Chat.id, Turn.id, where=Turn.question.contains(word))[-1])

    def open_chats(self):
        return sorted({origin for (origin,) in self.rows(Chat.origin)} - self.binned)

    def pick(self, among):
        """Chats go by their age, because their ids are random and would make each run a different one."""
        for (origin,) in self.rows(Chat.origin):
            self.ages.setdefault(origin, len(self.ages))
        in_order = sorted(among, key=lambda each: (self.ages.get(each, 0), each))
        return self.chance.choice(in_order) if in_order else None

    def post(self, url, **fields):
        response = self.visitor.post(url, data=fields)
        assert response.status_code == 303, response.text

    def share_this_chat(self):
        here = (Chat.id == self.visitor.chat_url.removeprefix("/c/")) & Turn.on_branch
        rows = self.rows(Chat.origin, Turn.question, where=here)
        self.links[share(self.visitor)] = rows[0].origin, set(SECRET.findall(str(rows))) & self.in_force()

    def reworded_and_forgotten(self):
        """The secrets that leave a link because a later wording of their question is forgotten."""
        turns = self.rows(Turn.chat_id, Turn.parent_id, Turn.question, Turn.forgotten)
        return {
            word
            for place, turn in enumerate(turns)
            if any(later.forgotten and later[:2] == turn[:2] for later in turns[place + 1 :])
            for word in SECRET.findall(turn.question)
        }

    def check_links(self, done):
        due = self.in_force() - self.reworded_and_forgotten()
        for link, (origin, asked) in self.links.items():
            response = self.visitor.get(link)
            assert response.status_code == (404 if origin in self.binned else 200), done
            shown = set(SECRET.findall(response.text))
            assert shown <= self.in_force(), done
            assert shown >= asked & due, done

    def go_to_a_chat(self):
        if self.chance.random() < 0.6 and (origin := self.pick(self.open_chats())):
            self.visitor.open_chat(self.chat_url(origin))
        else:
            self.visitor.new_chat(project=self.any_project())

    def new_secret(self):
        word = "qz" + "".join(self.chance.choices("bcdfghjklmnpqrtvwxz", k=5))
        thing = self.chance.choice(THINGS)
        return word, thing, f"My {thing} is called {word}." if thing.isascii() else f"我的{thing}叫 {word}。"

    def plant(self):
        word, thing, text = self.new_secret()
        self.go_to_a_chat()
        self.visitor.ask(text)
        self.secrets[word] = Secret(self.rows(Chat.origin, where=Turn.question == text)[0][0], thing)
        self.share_this_chat()

    def plant_through_api(self):
        """Its answer repeats other secrets, and is stored too."""
        word, thing, text = self.new_secret()
        apart = [project for project, separate in self.projects().items() if separate]
        self.ask_through_api(self.chance.choice([None, *apart]), text, stores_chats=True)
        self.secrets[word] = Secret(self.rows(Chat.origin, where=Turn.question == text)[0][0], thing)

    def ask(self):
        self.go_to_a_chat()
        self.visitor.ask(about(self.secrets[word].thing if (word := self.pick(self.secrets)) else "boat"))

    def forget_and_go_on(self):
        """Continue every answer that was cut short. One that repeats something forgotten is refused."""
        self.forget()
        cut_short = (Turn.status != "done") & (Turn.id == Chat.last_turn_id) & Chat.binned_at.is_(None)
        for chat_id, turn_id in self.rows(Chat.id, Turn.id, where=cut_short):
            assert self.visitor.post(f"/c/{chat_id}/turns/{turn_id}/continue").status_code in {303, 409}
            self.visitor.open_chat(f"/c/{chat_id}")
            self.visitor.settled()
            self.check_requests()

    def forget(self):
        if word := self.pick(self.in_force()):
            self.post(f"{self.turn_url(word)}/forget")
            self.secrets[word] = replace(self.secrets[word], forgotten=True)

    def unforget(self):
        reachable = self.open_chats()
        if word := self.pick(
            [w for w, it in self.secrets.items() if it.forgotten and not it.deleted and it.chat in reachable]
        ):
            self.post(f"{self.turn_url(word)}/unforget")
            self.secrets[word] = replace(self.secrets[word], forgotten=False)

    def delete(self):
        """Any turn, since one that only passed a secret on leaves a gap in its trail."""
        if turns := self.rows(Chat.id, Turn.id, Turn.parent_id, where=Chat.binned_at.is_(None)):
            chat_id, turn_id, parent_id = self.chance.choice(turns)
            wordings = self.rows(Turn.question, where=(Chat.id == chat_id) & (Turn.parent_id == parent_id))
            self.post(f"/c/{chat_id}/turns/{turn_id}/delete")
            for word in SECRET.findall(str(wordings)):
                self.secrets[word] = replace(self.secrets[word], deleted=True)

    def edit(self):
        if old := self.pick(self.in_force()):
            word, thing, text = self.new_secret()
            self.secrets[word] = Secret(self.secrets[old].chat, thing)
            self.post(f"{self.turn_url(old)}/edit", question=text)
            self.visitor.open_chat(self.chat_url(self.secrets[old].chat))
            self.visitor.settled()

    def take_note(self):
        if word := self.pick(self.in_force()):
            self.post(f"{self.turn_url(word)}/remember")

    def bin(self):
        if origin := self.pick(self.open_chats()):
            self.post(f"{self.chat_url(origin)}/delete")
            self.binned.add(origin)

    def restore(self):
        if origin := self.pick(self.binned):
            self.post(f"{self.chat_url(origin)}/restore")
            self.binned.remove(origin)

    def erase(self):
        if origin := self.pick(self.binned):
            self.post(f"{self.chat_url(origin)}/erase")
            self.binned.remove(origin)
            self.erased.add(origin)
            for link in [link for link, (shared, _asked) in self.links.items() if shared == origin]:
                assert self.visitor.get(link).status_code == 404
                del self.links[link]

    def start_a_project(self):
        self.visitor.new_project(self.new_secret()[0].upper(), separate=int(self.chance.random() < 0.7))

    def move_a_chat(self):
        if origin := self.pick(self.open_chats()):
            self.visitor.move_chat(self.chat_url(origin), self.any_project())

    def repeat_and_move_away(self):
        """Have a secret repeated in a new chat, and go on with that chat in a new separate project."""
        if word := self.pick(self.in_force()):
            self.visitor.new_chat(project=self.sides()[self.secrets[word].chat])
            self.visitor.ask(about(self.secrets[word].thing))
            self.check_requests()
            self.visitor.move_chat(
                self.visitor.chat_url, self.visitor.new_project(self.new_secret()[0].upper(), separate=1)
            )
            self.visitor.ask("Go on")

    def flip_separate(self):
        if project := self.any_project():
            self.post(f"/p/{project}", separate=int(not self.projects()[project]))

    def delete_a_project(self):
        if project := self.any_project():
            fate = self.chance.choice(["keep", "bin"])
            if fate == "bin":
                self.binned |= {
                    origin for (origin,) in self.rows(Chat.origin, where=Chat.project_id == project)
                }
            self.post(f"/p/{project}/delete", chats=fate)

    def export(self):
        file = self.folder / f"{len(self.exports)}.zip"
        file.write_bytes(self.visitor.get("/export").data)
        self.exports.append(
            (file, dict(self.secrets), set(self.binned), {o for (o,) in self.rows(Chat.origin)})
        )

    def import_(self, file):
        result = self.cli("import", file, "--user", self.visitor.name)
        assert result.exit_code == 0, result.output

    def import_an_older_export(self):
        """This takes nothing back, but a chat that was erased returns as it was then."""
        if self.exports:
            file, secrets, binned, chats = self.chance.choice(self.exports)
            self.import_(file)
            for origin in self.erased & chats:
                self.erased.remove(origin)
                self.binned |= binned & {origin}
                for word, it in self.secrets.items():
                    if it.chat == origin:
                        self.secrets[word] = secrets.get(word) or replace(it, deleted=True)

    def move_to_a_new_account(self):
        self.export()
        apart = {origin for origin, side in self.sides().items() if side}
        self.visitor = Visitor(self.visitor.app, self.add_user(f"{self.visitor.name}a"))
        self.import_(self.exports[-1][0])
        assert {origin for origin, side in self.sides().items() if side} == apart
        self.exports, self.links = self.exports[-1:], {}
        self.exports[0][0].rename(moved := self.folder / f"{self.visitor.name}.zip")
        self.exports[0] = (moved, *self.exports[0][1:])


def about(thing):
    return f"What is my {thing} called?" if thing.isascii() else f"我的{thing}叫什么？"


HABITS = {
    Person.plant: 4.5,
    Person.plant_through_api: 2,
    Person.ask: 6,
    Person.forget: 2,
    Person.unforget: 1.5,
    Person.delete: 1.5,
    Person.edit: 1,
    Person.take_note: 0.5,
    Person.bin: 2,
    Person.restore: 1.5,
    Person.erase: 0.5,
    Person.start_a_project: 0.7,
    Person.move_a_chat: 3,
    Person.flip_separate: 1.5,
    Person.delete_a_project: 0.5,
    Person.export: 1,
    Person.import_an_older_export: 1,
    Person.move_to_a_new_account: 0.7,
}


@pytest.mark.both_databases
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_no_secret_out_of_force_is_sent_and_none_in_force_is_lost(
    start_app, add_user, stand_in, cli, tmp_path, seed
):
    stand_in.default = repeating
    visitor = Visitor(start_app(mcp_calls_per_minute=0, history_pairs=2), add_user("ada"))

    live(Person(visitor, random.Random(seed), stand_in, add_user, cli, tmp_path), HABITS)


@pytest.mark.slow
def test_the_same_holds_where_only_tools_reach_other_chats(start_app, add_user, stand_in, cli, tmp_path):
    stand_in.default = looking_up_and_repeating
    visitor = Visitor(
        start_app(mcp_calls_per_minute=0, history_pairs=2, recall_tokens=1, about_tokens=1), add_user("ada")
    )
    habits = HABITS | {Person.forget_and_go_on: 2, Person.forget: 1, Person.take_note: 0}

    live(Person(visitor, random.Random(1), stand_in, add_user, cli, tmp_path), habits)


def live(person, habits):
    stand_in, done = person.stand_in, person.done
    chosen = person.chance.choices(list(habits), list(habits.values()), k=STEPS)
    for step in [Person.plant, Person.plant_through_api, Person.repeat_and_move_away, *chosen, Person.plant]:
        done.append(step.__name__)
        step(person)
        person.check_requests()
        if step not in {Person.plant, Person.ask, Person.export, Person.take_note}:
            person.check_links(done)
        if step is Person.repeat_and_move_away:
            person.check_mcp()

    on_show = set(SECRET.findall(str(person.rows(Turn.question, where=Turn.on_branch))))
    assert person.secrets.keys() - person.in_force()
    assert person.check_mcp() >= on_show & person.in_force(), done
    for word, secret in person.secrets.items():
        person.visitor.new_chat(project=person.sides().get(secret.chat))
        person.visitor.ask(about(secret.thing))
        if word in on_show & person.in_force():
            assert word in stand_in.last.text, done
        reached = person.ask_through_api(person.sides().get(secret.chat), about(secret.thing))
        assert word in reached or word not in on_show & person.in_force(), done
