import json
import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from fairsieve.runtime.demo import TAMPERED
from tests.support import FAIRSIEVE, fairsieve, free_port, is_listening, wait_for

pytestmark = pytest.mark.slow


def test_the_first_click_shows_the_rejected_sources_and_the_worst_group(page, tmp_path):
    home = {"FAIRSIEVE_HOME": str(tmp_path)}
    result = json.loads(fairsieve("demo", "--json", "--out", tmp_path / "first", env=home).stdout)
    worst = next(x["worst_group"] for x in result["learners"] if x["name"] == result["selected"])
    port = free_port()
    command = [*FAIRSIEVE, "ui", "--port", str(port)]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=os.environ | home, **options) as ui:
        try:
            address = re.search(r"http\S+", ui.stdout.readline())[0]
            wait_for(lambda: is_listening(port))
            page.goto(address)
            page.get_by_role("link", name="run first").click()
            for text in (TAMPERED[0], worst):
                expect(page.get_by_text(text).last).to_be_in_viewport(timeout=30_000)
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("report.html").first.click()
            report = page.frame_locator("iframe").first
            expect(report.get_by_role("heading", name="Predicting defaulted")).to_be_visible(
                timeout=30_000
            )
        finally:
            os.killpg(ui.pid, signal.SIGTERM)
