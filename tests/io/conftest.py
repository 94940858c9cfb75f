import pytest

import shapefit as sf


@pytest.fixture
def save(tmp_path):
    def save(content, name="points.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def refusal():
    def refusal(path, **options):
        with pytest.raises(sf.FitError) as caught:
            sf.read_points(path, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value).replace(str(path), "FILE")

    return refusal
