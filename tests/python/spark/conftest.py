import os
import shutil
import sys

import pyspark
import pytest
from pyspark.sql import SparkSession


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all tests of Spark, so that one cluster serves them."""
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("spark"))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executors in processes of their own, on the loopback address."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        pytest.skip("the Spark tests need Java 17, which is not installed")
    scratch = tmp_path_factory.mktemp("spark")
    # Workers write their logs under Spark's home.
    home = scratch / "home"
    home.mkdir()
    for name in ["bin", "jars", "python"]:
        (home / name).symlink_to(os.path.join(pyspark.__path__[0], name))
    (home / "RELEASE").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.local.dir": str(scratch),
            "spark.sql.warehouse.dir": str(scratch / "warehouse"),
            "spark.sql.shuffle.partitions": "2",
        }
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
        with session.getOrCreate() as started:
            started.sparkContext.setLogLevel("ERROR")
            yield started
