"""Files by key, in a folder or on S3. A write is whole or absent, and every fault is an OSError."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import fsspec

from headpose.storage.files import atomically

THREADS = 32  # transfers at once: small objects wait on latency, not on bandwidth
S3 = {
    "skip_instance_cache": True,
    "use_listings_cache": False,
    "config_kwargs": {"max_pool_connections": THREADS},
}


class Bucket:
    """S3's endpoint and credentials come from AWS's own sources, such as AWS_ENDPOINT_URL."""

    def __init__(self, location: str | Path) -> None:
        self.location, self.local = str(location).rstrip("/"), "://" not in str(location)
        if not (self.local or self.location.startswith("s3://")):
            raise OSError(f"{self.location.partition(':')[0]}:// is not supported. Give a folder or s3://.")
        self.files = fsspec.filesystem("file") if self.local else fsspec.filesystem("s3", **S3)

    @contextmanager
    def at(self, key: str) -> Iterator[str]:
        try:
            yield f"{self.location}/{key}"
        except Exception as error:  # botocore's are no OSErrors
            if self.local or isinstance(error, FileNotFoundError):
                raise
            remedy = "Check the bucket, AWS_ENDPOINT_URL and the credentials."
            raise OSError(f"{self.location}/{key}: {error}. {remedy}") from None

    @contextmanager
    def writing(self, key: str) -> Iterator[str]:
        with self.at(key) as path, atomically(Path(path)) if self.local else nullcontext(path) as target:
            yield str(target)

    def names(self, key: str = "") -> list[str]:
        with suppress(FileNotFoundError), self.at(key) as folder:
            found = (Path(each).name for each in self.files.ls(folder, detail=False))
            return sorted(name for name in found if not name.startswith("."))
        return []

    def has(self, key: str) -> bool:
        with self.at(key) as path:
            return self.files.isfile(path)

    def read(self, key: str) -> bytes:
        with self.at(key) as path:
            return self.files.cat_file(path)

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as path:
            self.files.pipe_file(path, data)

    def download(self, key: str, file: Path) -> None:
        with self.at(key) as path:
            self.files.get_file(path, str(file))

    def upload(self, key: str, file: Path) -> None:
        with self.writing(key) as path:
            self.files.put_file(str(file), path)

    def delete(self, key: str) -> None:
        with self.at(key) as path:
            self.files.rm_file(path)
