"""Why a file cannot be attached, and what to do about it."""

from flask_babel import gettext as _

from documents import images, texts
from errors import UserError
from models import Attachment


def unknown_kind(name: str) -> UserError:
    return UserError(
        _(
            "%(name)s is not an image, a document or text that we can read. Save it as JPEG, PDF or text.",
            name=name,
        ),
        415,
    )


def of_image(name: str, problem: images.ImageProblem) -> UserError:
    match problem:
        case images.ImageProblem.TOO_LARGE:
            return UserError(_("%(name)s has too many pixels. Attach a smaller copy of it.", name=name), 413)
        case images.ImageProblem.SEVERAL_PAGES:
            message = _("%(name)s has several pages. Save it as a PDF, and attach that.", name=name)
        case _:
            message = _(
                "%(name)s could not be opened, and may be damaged. Save it again as JPEG or PNG.", name=name
            )
    return UserError(message, 415)


def of_document(file: Attachment, problem: str) -> UserError:
    name, status = file.name, 415
    match problem:
        case texts.DocumentProblem.SCANNED:
            message = _(
                "%(name)s is a scan, with no text in it. Choose a model that reads PDFs, such as Gemini.",
                name=name,
            )
        case texts.DocumentProblem.NO_TEXT:
            message = _("%(name)s has no text in it. If it has images, attach those.", name=name)
        case texts.DocumentProblem.LOCKED:
            message = _("%(name)s is locked with a password. Attach a copy without one.", name=name)
        case texts.DocumentProblem.TOO_LARGE:
            message = _("%(name)s is too large or complex to read. Split it into smaller files.", name=name)
            status = 413
        case texts.DocumentProblem.ZIP_BOMB:
            message = _("%(name)s is too large once unpacked. Split it into smaller files.", name=name)
            status = 413
        case texts.DocumentProblem.UNFINISHED:
            message = _("%(name)s could not be read in time. Try again in a moment.", name=name)
            status = 503
        case _ if file.media_type == texts.OLD_OFFICE:
            message = _(
                "%(name)s is damaged, or in an old Office format that we cannot read. "
                "Save it as .docx, .xlsx or .pptx.",
                name=name,
            )
        case texts.DocumentProblem.UNSUPPORTED if file.media_type == texts.ZIP:
            return unknown_kind(name)
        case _:
            message = _("%(name)s could not be opened, and may be damaged. Save it again.", name=name)
    return UserError(message, status)
