"""Python code stored with a revision, so that any worker can run any revision."""

import hashlib
import io
import zipfile
import zlib

from schedapp.models import Bundle
from schedapp.spec.files.limits import MAX_FILE_BYTES
from schedapp.spec.problems import InvalidInput


def store_bundles(bundles: dict[str, bytes]) -> None:
    """Keep checked archives under their digests. Call it in the deploy's transaction, so that a refusal keeps none."""
    if not bundles:
        return
    held = Bundle.objects.only("pk").in_bulk(list(bundles))
    Bundle.objects.bulk_create(Bundle(digest, archive) for digest, archive in bundles.items() if digest not in held)


def check_bundle(digest: str, archive: bytes) -> None:
    if hashlib.sha256(archive).hexdigest() != digest:
        raise InvalidInput("this archive does not have the SHA-256 digest that names it", "bundles", digest[:64])
    try:
        opened = zipfile.ZipFile(io.BytesIO(archive))
        is_too_large = max(len(archive), sum(entry.file_size for entry in opened.infolist())) > MAX_FILE_BYTES
        is_sound = is_too_large or opened.testzip() is None
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError):
        is_sound = False
    if not is_sound:
        raise InvalidInput("this is not a readable zip archive", "bundles", digest)
    if is_too_large:
        raise InvalidInput("stored code can be at most 20 MB, unpacked", "bundles", digest)


def read_archive(digest: str) -> bytes:
    if (bundle := Bundle.objects.filter(pk=digest).first()) is None:
        raise LookupError("The code that was stored with this revision is gone; deploy the job again.")
    return bytes(bundle.archive)
