"""An image that a model made stays its answer's through an export."""

from tests.chat.test_code_and_images import DUMMY, draw, image_signatures, images_of
from tests.pictures import PNG


def test_an_imported_image_is_shown_once_and_can_be_edited(ada, bo, bring, stand_in):
    draw(bo, stand_in)

    for _ in range(2):
        bring(bo.get("/export").data, "export.zip")
    ada.chat_url = "/"

    (turn,) = ada.open().turns
    assert (turn.answer, images_of(turn), turn.element.select(".asked img")) == ("", [PNG], [])
    draw(ada, stand_in, question="Smaller")
    assert image_signatures(stand_in.last) == [DUMMY]
