"""Downloading a MovieLens data set from GroupLens into a cache."""

import logging
import zipfile
from pathlib import Path

import pooch
import requests
from platformdirs import user_cache_path

from cfduck.errors import CfduckError, Parameter
from cfduck.load.readers.files import DECOMPRESSION_ERRORS, check_unpacked_size
from cfduck.storage.session import Progress

GROUPLENS_URL = "https://files.grouplens.org/datasets/movielens"
# The digests that GroupLens publishes. ml-latest-small has none, since GroupLens updates it.
DIGESTS = {
    "ml-latest-small": None,
    "ml-100k": "md5:0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "md5:c4d9eecfca2ab87c1945afe126590906",
    "ml-32m": "md5:d472be332d4daa821edc399621853b57",
}
EXPECTED_HEADERS = {"ratings.csv": b"userId,movieId,rating,timestamp", "movies.csv": b"movieId,title,genres"}
MIRROR_HINT = t"Specify another URL with {Parameter('mirror')}, or load a copy with: cfduck load FILE.zip"
TERMS = (
    "MovieLens comes from GroupLens Research at the University of Minnesota. It is for research: "
    "commercial use needs their permission, publications must credit it (Harper and Konstan, 2015), "
    "and you may not imply their endorsement. The README in the zip has the full terms, "
    "including those for passing it on."
)


def get_default_cache_directory() -> Path:
    return user_cache_path("cfduck", appauthor=False)


def download_dataset(name: str, cache_directory: Path, mirror: str, progress: Progress) -> Path:
    """Return the path of the data set's zip, downloading it unless `cache_directory` has a valid copy."""
    if name not in DIGESTS:
        raise CfduckError(
            f'Unknown data set "{name}". Choose from: {", ".join(DIGESTS)}.',
            code="invalid_choice",
            parameter="name",
            value=name,
        )
    target, url = cache_directory / f"{name}.zip", f"{mirror.rstrip('/')}/{name}.zip"
    corrupt_error = CfduckError(
        f"The file at {url} is damaged, or is not {name}. It was discarded.",
        code="download_failed",
        hint=MIRROR_HINT,
    )
    if not DIGESTS[name] and not _is_valid_archive(target):
        target.unlink(missing_ok=True)
    progress("Downloading", 0, 0)
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        pooch.retrieve(
            url, DIGESTS[name], target.name, cache_directory, downloader=pooch.HTTPDownloader(timeout=30)
        )
    except requests.HTTPError as error:
        raise CfduckError(
            f"{url} returned HTTP status {error.response.status_code}.",
            code="download_failed",
            hint=MIRROR_HINT,
        ) from error
    except requests.exceptions.SSLError as error:
        raise CfduckError(
            f"The TLS certificate of {url} is not valid.", code="download_failed", hint=MIRROR_HINT
        ) from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise CfduckError(
            f"The download of {url} was truncated, and was discarded. Try again.", code="download_failed"
        ) from error
    except requests.RequestException as error:
        raise CfduckError(
            f"Cannot download {url}. Check the network connection.", code="download_failed", hint=MIRROR_HINT
        ) from error
    except ValueError as error:
        raise corrupt_error from error
    if not DIGESTS[name] and not _is_valid_archive(target):
        target.unlink()
        raise corrupt_error
    return target


def _is_valid_archive(path: Path) -> bool:
    """Whether `path` is an intact zip with the MovieLens files, in a directory named after the zip."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(path.name, sum(member.file_size for member in archive.infolist()), path)
            return archive.testzip() is None and all(
                archive.read(f"{path.stem}/{name}").startswith(header)
                for name, header in EXPECTED_HEADERS.items()
            )
    except (OSError, KeyError, ValueError, CfduckError, *DECOMPRESSION_ERRORS):
        return False
