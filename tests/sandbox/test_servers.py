import psycopg
import pytest
import redis

from tests.support.servers import postgres_server, redis_server


def test_postgres_serves_on_loopback_and_ends_despite_an_open_connection(tmp_path):
    with postgres_server(tmp_path) as postgres:
        connection = psycopg.connect(postgres.url)
        assert connection.execute("show listen_addresses").fetchone() == ("127.0.0.1",)
    with pytest.raises(psycopg.OperationalError):
        connection.execute("select 1")
    connection.close()


def test_redis_comes_back_empty_at_the_same_address(tmp_path):
    with redis_server(tmp_path) as server, redis.Redis.from_url(server.url, retry=None) as client:
        client.set("key", "value")
        server.stop()
        with pytest.raises(redis.ConnectionError):
            client.ping()
        server.start()
        assert client.get("key") is None
