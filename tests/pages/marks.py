import pytest

from testkit.browser import CHROMIUM

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")
