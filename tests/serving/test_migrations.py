import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, event, text

import models
from config import load_settings
from migrations import migrate

pytestmark = pytest.mark.both_databases


class PowerCut(Exception):
    pass


@pytest.fixture
def engine(environment):
    settings = load_settings()
    settings.make_folders()
    engine = create_engine(settings.database)
    yield engine
    engine.dispose()


def differences_from_the_models(engine):
    with engine.connect() as connection:
        return compare_metadata(MigrationContext.configure(connection), models.Base.metadata)


def test_the_migrations_build_what_the_models_declare(engine):
    migrate(engine)

    assert differences_from_the_models(engine) == []


def test_an_upgrade_cut_off_after_any_step_is_finished_by_the_next_start(engine):
    steps_taken = set()

    @event.listens_for(engine, "after_cursor_execute")
    def cut_off_after_each_new_step(connection, cursor, statement, *_):
        if statement.lstrip().startswith(("CREATE", "ALTER")) and statement not in steps_taken:
            steps_taken.add(statement)
            raise PowerCut

    cuts = 0
    while True:
        try:
            migrate(engine)
            break
        except PowerCut:
            cuts += 1

    assert cuts > len(models.Base.metadata.tables)
    assert differences_from_the_models(engine) == []


def test_repeating_an_unrecorded_upgrade_keeps_the_rows(engine):
    migrate(engine)
    with engine.begin() as connection:
        connection.execute(text("INSERT INTO facts VALUES ('cat', 'Miso')"))
        connection.execute(text("DELETE FROM alembic_version"))

    migrate(engine)

    with engine.connect() as connection:
        assert connection.scalar(text("SELECT value FROM facts")) == "Miso"
