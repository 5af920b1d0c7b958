"""Small documents, made to order."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from PIL import Image

OPENXML = "http://schemas.openxmlformats.org"
RELATIONSHIP = f"{OPENXML}/officeDocument/2006/relationships"
#: A cell's style is its place here.
FORMATS = ["General", "yyyy-mm-dd", "0.0%", "&quot;¥&quot;#,##0.00", "h:mm", "00000"]


def pdf(*pages):
    """A page is its text, in which any character of Unicode's first plane may stand."""
    font = (
        "<< /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<< /Subtype"
        " /CIDFontType0 /BaseFont /STSong-Light /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) >> >>] >>"
    )
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        font,
    ]
    for text in pages:
        lines = " ".join(f"<{line.encode('utf-16-be').hex()}> '" for line in text.splitlines())
        content = f"BT /F 6 Tf 12 TL 20 820 Td {lines} ET"
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >>"
            f" /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        ]
    body, places = "%PDF-1.4\n", ""
    for number, each in enumerate(objects, 1):
        places += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{places}"
    trailer = f"trailer << /Root 1 0 R /Size {len(objects) + 1} >>"
    return f"{body}{table}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode()


def scanned_pdf():
    Image.new("L", (60, 80), "grey").save(output := BytesIO(), "PDF")
    return output.getvalue()


def docx(*paragraphs):
    body = "".join(f"<p><r><t>{text}</t></r></p>" for text in paragraphs)
    document = f'<document xmlns="{OPENXML}/wordprocessingml/2006/main"><body>{body}</body></document>'
    return _openxml("word/document.xml", "wordprocessingml.document", document)


def cell(value, format="General", formula=None):
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c s="{FORMATS.index(format)}">{f"<f>{formula}</f>" if formula else ""}<v>{value}</v></c>'


def xlsx(**sheets):
    """Each sheet is a list of rows of `cell`s."""
    space = f'xmlns="{OPENXML}/spreadsheetml/2006/main"'
    listed = "".join(f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    parts = {}
    for number, rows in enumerate(sheets.values()):
        data = "".join(f'<row r="{n}">{"".join(row)}</row>' for n, row in enumerate(rows, 1))
        parts["worksheet", f"worksheets/sheet{number}.xml"] = (
            f"<worksheet {space}><sheetData>{data}</sheetData></worksheet>"
        )
    codes = "".join(f'<numFmt numFmtId="{164 + n}" formatCode="{code}"/>' for n, code in enumerate(FORMATS))
    styles = "".join(f'<xf numFmtId="{164 + n}"/>' for n in range(len(FORMATS)))
    parts["styles", "styles.xml"] = (
        f"<styleSheet {space}><numFmts>{codes}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>"
    )
    workbook = f'<workbook {space} xmlns:r="{RELATIONSHIP}"><sheets>{listed}</sheets></workbook>'
    return _openxml("xl/workbook.xml", "spreadsheetml.sheet", workbook, parts)


def pptx(*slides):
    spaces = (
        f'xmlns:p="{OPENXML}/presentationml/2006/main" xmlns:a="{OPENXML}/drawingml/2006/main"'
        f' xmlns:r="{RELATIONSHIP}"'
    )
    parts = {
        ("slide", f"slides/slide{number}.xml"): (
            f"<p:sld {spaces}><p:cSld><p:spTree><p:sp><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p>"
            "</p:txBody></p:sp></p:spTree></p:cSld></p:sld>"
        )
        for number, text in enumerate(slides)
    }
    listed = "".join(f'<p:sldId id="{256 + n}" r:id="r{n}"/>' for n in range(len(slides)))
    presentation = f"<p:presentation {spaces}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>"
    return _openxml("ppt/presentation.xml", "presentationml.presentation", presentation, parts)


def odt(text):
    return _opendocument("text", f"<text:p>{text}</text:p>")


def ods(name, *rows):
    """Each row is a percentage, with the text that shows it."""
    cells = "".join(
        f'<table:table-row><table:table-cell office:value-type="percentage" office:value="{value}">'
        f"<text:p>{shown}</text:p></table:table-cell></table:table-row>"
        for value, shown in rows
    )
    return _opendocument("spreadsheet", f'<table:table table:name="{name}">{cells}</table:table>')


def odp(*slides):
    page = (
        "<draw:page><draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame></draw:page>"
    )
    return _opendocument("presentation", "".join(map(page.format, slides)))


def zipped(members):
    with ZipFile(output := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content, compress_type=0 if name == "mimetype" else None)
    return output.getvalue()


def _openxml(main, kind, content, parts=()):
    folder, name = main.split("/")
    types = (
        f'<Types xmlns="{OPENXML}/package/2006/content-types">'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/{main}"'
        f' ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/>'
        "</Types>"
    )
    members = {
        "[Content_Types].xml": types,
        "_rels/.rels": _relationships([("officeDocument", main)]),
        main: content,
        f"{folder}/_rels/{name}.rels": _relationships(parts),
    }
    return zipped(members | {f"{folder}/{path}": parts[kind, path] for kind, path in parts})


def _relationships(targets):
    listed = "".join(
        f'<Relationship Id="r{number}" Type="{RELATIONSHIP}/{kind}" Target="{path}"/>'
        for number, (kind, path) in enumerate(targets)
    )
    return f'<Relationships xmlns="{OPENXML}/package/2006/relationships">{listed}</Relationships>'


def _opendocument(kind, body):
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    names = {"office": "office", "text": "text", "table": "table", "draw": "drawing"}
    spaces = " ".join(f'xmlns:{prefix}="{urn}:{name}:1.0"' for prefix, name in names.items())
    content = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": f'<manifest xmlns="{urn}:manifest:1.0"/>',
            "content.xml": f"<office:document-content {spaces}>{content}</office:document-content>",
        }
    )
