from killpoint.report.merged.upgrades import version_order


def test_the_order_of_versions():
    versions = ["main", "1.9", "v1.10", "4.0.0-rc2", "4.0.0-rc10", "4.0.0", "4.0.0+patched", "4.0.1"]
    backwards = versions[::-1]
    assert sorted(backwards, key=version_order) == versions
