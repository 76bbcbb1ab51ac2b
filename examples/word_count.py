"""Something to profile: one thread waits for documents while another counts their words slowly."""

from __future__ import annotations

import queue
import random
import threading
import time


def download(documents: queue.Queue[str | None]) -> None:
    chance = random.Random(0)
    for _ in range(20):
        time.sleep(0.05)
        documents.put(" ".join(f"word{chance.randrange(1500)}" for _ in range(4000)))
    documents.put(None)


def distinct_words(document: str) -> list[str]:
    seen: list[str] = []
    for word in document.split():
        if word not in seen:  # a set would be far faster
            seen.append(word)
    return seen


def main() -> None:
    documents: queue.Queue[str | None] = queue.Queue()
    threading.Thread(target=download, args=(documents,), name="downloader").start()
    print(sum(len(distinct_words(document)) for document in iter(documents.get, None)), "words")


if __name__ == "__main__":
    main()
