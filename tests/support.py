"""Tables and processes that several tests need."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from mlflow import MlflowClient
from scipy.special import expit

from fairsieve.config import load_config
from fairsieve.runtime import screening as screen
from fairsieve.table.partitions import partition_of
from fairsieve.table.roles import Roles
from fairsieve.tracking.store import connect

ROOT = Path(__file__).parent.parent
FAIRSIEVE = [sys.executable, "-m", "fairsieve"]


def applicants(rows: int, random: np.random.Generator) -> pd.DataFrame:
    """Debt and a short credit history predict default, except for women on the islands."""
    sex = random.choice(["Female", "Male"], rows)
    region = random.choice(["North", "South", "City", "Islands"], rows, p=[0.3, 0.3, 0.35, 0.05])
    income = np.exp(random.normal(10.6 + 0.25 * (sex == "Male"), 0.4))
    debt_ratio = random.beta(3, 5, rows)
    history = random.gamma(4, 2, rows)
    late_payments = random.poisson(0.8, rows)
    employment = random.choice(["salaried", "self-employed", "retired"], rows, p=[0.7, 0.2, 0.1])

    usual = -9 * (debt_ratio - 0.375) + 0.3 * (history - 8) - 0.7 * (late_payments - 0.8)
    usual += 1.2 * (np.log(income) - 10.7) - 0.4 * (employment == "self-employed")
    planted = (sex == "Female") & (region == "Islands")
    repaid = random.random(rows) < expit(0.5 + np.where(planted, -usual, usual))
    return pd.DataFrame(
        {
            "sex": sex,
            "age": random.integers(21, 76, rows),
            "region": region,
            "employment": employment,
            "income": np.where(random.random(rows) < 0.03, np.nan, income.round(-2)),
            "debt_ratio": debt_ratio.round(3),
            "history_years": history.round(1),
            "late_payments": late_payments,
            "repaid": np.where(repaid, "yes", "no"),
        }
    )


def lenders(count=5, rows=600, seed=0, flipped=()):
    random = np.random.default_rng(seed)
    tables = {f"s{number}": applicants(rows, random) for number in range(count)}
    for name in flipped:
        tables[name]["repaid"] = tables[name]["repaid"].map({"yes": "no", "no": "yes"})
    return tables


def write(tables, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def save_somehow(table, path, random, respell):
    """One random combination of forms. Only a minority respells, so that the majority's stands."""
    table = table[random.permutation(table.columns)]
    if respell:
        table = table.assign(
            sex=table["sex"].str.upper() + " ",
            repaid=table["repaid"] == "yes",
            age=table["age"] * 1.0,
        )
        table = table.rename(columns=lambda name: name.replace("_", " ").title())
    kind = random.choice(["text", "text", "text", "xlsx", "parquet", "jsonl"])
    if kind == "xlsx":
        return table.to_excel(
            path.with_suffix(".xlsx"), index=False, startrow=int(random.integers(3))
        )
    if kind == "parquet":
        return table.to_parquet(path.with_suffix(".parquet"))
    if kind == "jsonl":
        return table.to_json(
            path.with_suffix(".jsonl"), orient="records", lines=True, date_format="iso"
        )
    separator, decimal = random.choice([",.", ";,", "\t,", "|."])
    text = table.to_csv(
        sep=separator,
        decimal=decimal,
        index=False,
        na_rep=random.choice(["", "NA", "?", "null"]),
        date_format=str(random.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])),
        lineterminator=random.choice(["\n", "\r\n"]),
    )
    title, end = random.choice(["", "Loans, by branch\n\n"]), random.choice(["", "\n\n"])
    encoding = random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return path.with_suffix(".txt").write_bytes((title + text + end).encode(encoding))


def configured(folder, **settings):
    defaults = {"sources": [str(folder)], "target": "repaid", "protected": "sex"}
    return load_config(None, defaults | settings)


def screen_files(config):
    with config.open_store() as store:
        return screen.screen_files(config, store.cache)


def screened(folder, **settings):
    """Each source's record, by name."""
    result = screen_files(configured(folder, **settings)).result
    return {source.name: source for source in result.sources}


def rows_of(table, source="a", seed=0, target="repaid", **roles):
    """One frame as a partition of the table of rows."""
    return partition_of(source, source, table, Roles(target, **roles), seed)


def champion(model, client=None):
    return int((client or connect()).get_registered_model(model).aliases["champion"])


def deal(table, count=5, seed=0):
    shuffled = table.sample(frac=1, random_state=seed)
    return {f"s{n}": shuffled.iloc[n::count].reset_index(drop=True) for n in range(count)}


def opposite_rule(rows, seed, share=0.1):
    """One team follows the opposite rule to everyone else."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["u", "v"])
    X["team"] = random.choice(["a", "b", "odd"], rows, p=[0.5, 0.5 - share, share])
    X["site"] = random.choice(["east", "west"], rows)
    signal = (2 * X["u"] + X["v"]) * np.where(X["team"] == "odd", -1, 1)
    return X, np.where(signal + random.logistic(scale=0.4, size=rows) > 0, "yes", "no")


def reviews(rows, seed):
    """Each text has a few words of praise or blame among neutral ones."""
    random = np.random.default_rng(seed)
    liked = random.random(rows) < 0.5
    praises = random.random((rows, 4)) < np.where(liked, 0.8, 0.2)[:, None]
    moods = np.char.add(
        np.where(praises, "good", "bad"), random.integers(20, size=(rows, 4)).astype(str)
    )
    neutral = np.char.add("word", random.integers(300, size=(rows, 8)).astype(str))
    texts = [" ".join(random.permutation(words)) for words in np.c_[moods, neutral]]
    return pd.DataFrame({"review": texts, "liked": np.where(liked, "yes", "no")})


def embeddings(rows, seed, length=48):
    """The label follows a direction that has no more variance than any other."""
    vectors = (random := np.random.default_rng(seed)).normal(size=(rows, length))
    odds = 4 * vectors @ np.cos(np.arange(length)) / np.sqrt(length / 2)
    liked = np.where(random.random(rows) < expit(odds), "yes", "no")
    return pd.DataFrame({"image": list(vectors.astype(np.float32)), "liked": liked})


def fairsieve(*arguments, env=None, **options):
    return subprocess.run(
        [*FAIRSIEVE, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )


@contextmanager
def started(*arguments, env):
    """A command in the background, whose progress can be read from `stderr`."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*FAIRSIEVE, *map(str, arguments)]
    # A shell's background job ignores SIGINT, and so would its children.
    heed_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, env=os.environ | env, preexec_fn=heed_sigint, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def await_stage(process, stage):
    lines = list(takewhile(lambda line: stage not in line, process.stderr))
    assert process.poll() is None, "".join(lines)


def processes_of(home):
    every = psutil.process_iter(["environ"])
    return [p for p in every if (p.info["environ"] or {}).get("FAIRSIEVE_HOME") == str(home)]


def store_of(home):
    return MlflowClient(*[f"sqlite:///{home}/mlflow.db"] * 2)


def examples(page):
    """A page's blocks of Python and of commands with their output, each with its kind."""
    return re.findall(r"```(python|console)\n(.*?)```", page.read_text(), re.DOTALL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
