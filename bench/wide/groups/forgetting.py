"""Forgetting, which looks for repeats in every later answer."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import new_chat, soup

FACTS = ("I have had psoriasis for years.", "My ferret is called Quillon.", "I was born in Ouagadougou.")


def run(visit):
    for number, fact in enumerate(FACTS):
        middle = f"{visit.chat.path}/turns/{visit.middle_id + 100 * number}"
        visit.submit("forget in the middle of a long chat", f"{middle}/forget", LINEAR)
        visit.read("what that withheld", f"{middle}/forget", samples=1)
        visit.submit("remember it again", f"{middle}/unforget")

        told = visit.send(chat := new_chat(), fact, new=1)
        visit.model.will(f"You told me: {fact}")
        repeat = visit.send(chat, "What did I just say?")
        with visit.timing("“Forget that…”", LINEAR):
            request = visit.send(chat, f"Forget that {fact}")
        visit.submit("confirm it", f"{request}/request/forget", turn=told.rpartition("/")[2])
        assert repeat in visit.read("/memory/withheld", "/memory/withheld", samples=1).text
        visit.submit("keep a withheld answer", f"{repeat}/keep")

    # An import has no record of what each answer was shown, which makes this the most work.
    turns = visit.writer.turns(50 * visit.size)
    told = [(question, f"{answer}\n\nYour xylophone.") for question, answer in turns]
    [chat] = visit.add_chats([[("I play the xylophone.", "How nice."), *told]])
    first = f"{chat.path}/turns/{chat.last - len(told)}"
    forgotten = visit.submit("forget what 500 answers repeat", f"{first}/forget", LINEAR)
    assert str(len(told)) in soup(forgotten).text, soup(forgotten).text[:400]
    visit.submit("remember that again", f"{first}/unforget", LINEAR)
