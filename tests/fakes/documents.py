"""The smallest PDF and Office files that their readers take."""

import io
import struct
import zipfile
from hashlib import md5
from xml.sax.saxutils import escape

SCAN, BLANK, STAMPED_SCAN = object(), object(), object()
_PICTURE = b"q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q "
_FONT = (
    b"<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts"
    b"[<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light"
    b"/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>"
)
_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
_OOXML = "http://schemas.openxmlformats.org"
_RELATION = f"{_OOXML}/officeDocument/2006/relationships"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"


def pdf(*pages, password=None):
    """Each page is a text or one of the constants. With `password=""` only an owner's is set."""
    owner = _rc4(md5(_PADDING[::-1]).digest()[:5], _PADDING)
    padded = ((password or "").encode() + _PADDING)[:32]
    key = md5(padded + owner + struct.pack("<i", -64) + b"id").digest()[:5]
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages))).encode()
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d/MediaBox[0 0 595 842]>>" % (kids, len(pages)),
        _FONT,
    ]
    resources = b"/Resources<</Font<</C 3 0 R/L<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for page in pages:
        number, drawn = len(objects) + 2, _drawn(page)
        if password is not None:
            drawn = _rc4(md5(key + number.to_bytes(5, "little")).digest()[:10], drawn)
        objects.append(b"<</Type/Page/Parent 2 0 R%s/Contents %d 0 R>>" % (resources, number))
        objects.append(b"<</Length %d>>stream\n%s\nendstream" % (len(drawn), drawn))
    data, table = (
        bytearray(b"%PDF-1.4\n"),
        b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1),
    )
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    opener = _rc4(key, _PADDING)
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -64/O<{owner.hex()}>/U<{opener.hex()}>>>"
    trailer = f"/Size {len(objects) + 1}/Root 1 0 R/ID[(id)(id)]{'' if password is None else lock}"
    return bytes(data + table + f"trailer\n<<{trailer}>>\nstartxref\n{len(data)}\n%%EOF".encode())


def _drawn(page):
    if not isinstance(page, str):
        return {SCAN: _PICTURE, BLANK: b"", STAMPED_SCAN: _PICTURE + _drawn("Scanned by Cam")}[page]
    shown = (
        f"/L 6 Tf <{line.encode().hex()}> Tj T*"
        if line.isascii()
        else f"/C 6 Tf <{line.encode('utf-16-be').hex()}> Tj T*"
        for line in page.split("\n")
    )
    return f"BT 20 820 Td 9 TL {' '.join(shown)} ET".encode()


def _rc4(key, data):
    box, j = list(range(256)), 0
    for i in range(256):
        j = (j + box[i] + key[i % len(key)]) % 256
        box[i], box[j] = box[j], box[i]
    result, j = bytearray(), 0
    for n, byte in enumerate(data, 1):
        i = n % 256
        j = (j + box[i]) % 256
        box[i], box[j] = box[j], box[i]
        result.append(byte ^ box[(box[i] + box[j]) % 256])
    return bytes(result)


def zipped(parts):
    """A part is a text, bytes, or a list of bytes for one that is too large to hold."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in parts.items():
            with archive.open(name, "w") as member:
                for piece in part if isinstance(part, list) else [part]:
                    member.write(piece.encode() if isinstance(piece, str) else piece)
    return packed.getvalue()


def _relations(kind, targets):
    listed = "".join(
        f'<Relationship Id="r{n}" Type="{_RELATION}/{kind}" Target="{target}"/>'
        for n, target in enumerate(targets)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{listed}</Relationships>'


def _package(parts):
    """The first part is the main one."""
    types = f'<Types xmlns="{_OOXML}/package/2006/content-types"/>'
    main = _relations("officeDocument", list(parts)[:1])
    return zipped({"[Content_Types].xml": types, "_rels/.rels": main} | parts)


def docx(*paragraphs, parts=None):
    body = "".join(f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>" for text in paragraphs)
    space = f'xmlns:w="{_OOXML}/wordprocessingml/2006/main"'
    main = f"<w:document {space}><w:body>{body}</w:body></w:document>"
    return _package({"word/document.xml": main} | (parts or {}))


def pptx(*slides):
    """Their parts are numbered backwards, as after they have been reordered."""
    spaces = (
        f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main" '
        f'xmlns:r="{_RELATION}"'
    )
    names = [f"slides/slide{len(slides) - n}.xml" for n in range(len(slides))]
    listed = "".join(f'<p:sldId id="{256 + n}" r:id="r{n}"/>' for n in range(len(slides)))
    main = f"<p:presentation {spaces}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>"
    parts = {"ppt/presentation.xml": main}
    parts["ppt/_rels/presentation.xml.rels"] = _relations("slide", names)
    for name, text in sorted(zip(names, slides, strict=True)):
        box = f"<p:sp><p:txBody><a:p><a:r><a:t>{escape(text)}</a:t></a:r></a:p></p:txBody></p:sp>"
        parts[f"ppt/{name}"] = (
            f"<p:sld {spaces}><p:cSld><p:spTree>{box}</p:spTree></p:cSld></p:sld>"
        )
    return _package(parts)


def xlsx(claimed="A1", **sheets):
    """Each sheet is a dictionary from a cell's name to its value."""
    space = f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:r="{_RELATION}"'
    names = [f"worksheets/sheet{n}.xml" for n in range(len(sheets))]
    listed = "".join(
        f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets)
    )
    parts = {"xl/workbook.xml": f"<workbook {space}><sheets>{listed}</sheets></workbook>"}
    parts["xl/_rels/workbook.xml.rels"] = _relations("worksheet", names)
    for name, cells in zip(names, sheets.values(), strict=True):
        rows = "".join(
            f'<row><c r="{cell}" t="e"><v>{value}</v></c></row>'
            if str(value).startswith("#")
            else f'<row><c r="{cell}" t="inlineStr"><is><t>{escape(value)}</t></is></c></row>'
            if isinstance(value, str)
            else f'<row><c r="{cell}"><v>{value}</v></c></row>'
            for cell, value in cells.items()
        )
        sheet = f'<dimension ref="{claimed}"/><sheetData>{rows}</sheetData>'
        parts[f"xl/{name}"] = f"<worksheet {space}>{sheet}</worksheet>"
    return _package(parts)


def odp(*slides):
    pages = "".join(
        f"<draw:page><draw:frame><draw:text-box><text:p>{escape(text)}</text:p></draw:text-box>"
        "</draw:frame></draw:page>"
        for text in slides
    )
    spaces = (
        f'xmlns:office="{_ODF}:office:1.0" xmlns:text="{_ODF}:text:1.0" '
        f'xmlns:draw="{_ODF}:drawing:1.0"'
    )
    body = f"<office:body><office:presentation>{pages}</office:presentation></office:body>"
    content = f"<office:document-content {spaces}>{body}</office:document-content>"
    kind = "application/vnd.oasis.opendocument.presentation"
    return zipped({"mimetype": kind, "content.xml": content})


def locked_ods():
    entry = '<m:file-entry m:full-path="content.xml"><m:encryption-data/></m:file-entry>'
    manifest = f'<m:manifest xmlns:m="{_ODF}:manifest:1.0">{entry}</m:manifest>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "content.xml": b"\x81\0", "META-INF/manifest.xml": manifest})


def locked_office_file():
    """Office keeps a locked .docx, .xlsx or .pptx in an OLE file with these two streams."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, right=free, child=free):
        spelled = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3I36xIQ", spelled, len(spelled), kind, 1, free, right, child, end, 0
        )

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    table = struct.pack("<2I", 0xFFFFFFFD, end)
    folder = entry("Root Entry", 5, child=1) + entry("EncryptionInfo", 2, right=2)
    folder += entry("EncryptedPackage", 2) + struct.pack("<68x3I48x", free, free, free)
    return header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + folder
