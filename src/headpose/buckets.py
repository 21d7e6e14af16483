"""Files by key, in a folder or on S3. A write is whole or absent, and every fault is an OSError."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headpose.files import atomically

THREADS = 32  # transfers at once: small objects wait on latency, not on bandwidth


class Folder:
    def __init__(self, location: str | Path) -> None:
        self.location = Path(location)

    def keys(self, folder: str = "") -> list[str]:
        """Return the sorted keys directly inside a folder, which is "" or ends with a slash."""
        return sorted(folder + path.name for path in (self.location / folder).glob("[!.]*") if path.is_file())

    def has(self, key: str) -> bool:
        return (self.location / key).is_file()

    def read(self, key: str) -> bytes:
        return (self.location / key).read_bytes()

    def write(self, key: str, data: bytes) -> None:
        with atomically(self.location / key) as partial, partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def download(self, key: str, path: Path) -> None:
        shutil.copyfile(self.location / key, path)

    def upload(self, key: str, path: Path) -> None:
        with atomically(self.location / key) as partial:
            shutil.copyfile(path, partial)

    def delete(self, key: str) -> None:
        (self.location / key).unlink(missing_ok=True)


class S3:
    """The endpoint and the credentials come from boto3's own sources, such as AWS_ENDPOINT_URL."""

    def __init__(self, location: str) -> None:
        import boto3
        from botocore.config import Config

        self.location = location.rstrip("/")
        self.bucket, _, self.prefix = f"{self.location}/".removeprefix("s3://").partition("/")
        config = Config(max_pool_connections=THREADS, connect_timeout=10, retries={"mode": "standard"})
        with self.explained(""):
            self.client = boto3.Session().client("s3", config=config)

    @contextmanager
    def explained(self, key: str) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                raise FileNotFoundError(f"{self.location}/{key} does not exist") from None
            raise OSError(
                f"{self.location}/{key}: {error}. Check the bucket, AWS_ENDPOINT_URL and the credentials."
            ) from None

    def keys(self, folder: str = "") -> list[str]:
        with self.explained(folder):
            pages = self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=self.prefix + folder, Delimiter="/"
            )
            found = [each["Key"] for page in pages for each in page.get("Contents", [])]
        return sorted(key.removeprefix(self.prefix) for key in found)

    def has(self, key: str) -> bool:
        try:
            with self.explained(key):
                self.client.head_object(Bucket=self.bucket, Key=self.prefix + key)
        except FileNotFoundError:
            return False
        return True

    def read(self, key: str) -> bytes:
        with self.explained(key):
            return self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)["Body"].read()

    def write(self, key: str, data: bytes) -> None:
        with self.explained(key):
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def download(self, key: str, path: Path) -> None:
        with self.explained(key), path.open("wb") as file:
            body = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)["Body"]
            shutil.copyfileobj(body, file, 2**20)

    def upload(self, key: str, path: Path) -> None:
        with self.explained(key):
            self.client.upload_file(str(path), self.bucket, self.prefix + key)

    def delete(self, key: str) -> None:
        with self.explained(key):
            self.client.delete_object(Bucket=self.bucket, Key=self.prefix + key)


Bucket = Folder | S3


def open_bucket(location: str | Path) -> Bucket:
    if str(location).startswith("s3://"):
        return S3(str(location))
    if "://" in str(location):
        raise OSError(
            f"{str(location).partition(':')[0]}:// is not supported. Give a folder or an s3:// URL."
        )
    return Folder(location)
