"""Experiments, their trials and suggestions, tokens, and kept replies."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", ID, nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("definition_json", sa.Text(), nullable=False),
        sa.Column("definition_version", sa.BigInteger(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("exhausted", sa.Boolean(), nullable=False),
        sa.Column("converged", sa.Boolean(), nullable=False),
        sa.Column("advice", sa.JSON()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("next_trial_id", sa.BigInteger(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("asked", sa.BigInteger(), nullable=False),
        sa.Column("spent", sa.Double(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("own_revision", sa.BigInteger(), nullable=False),
        sa.Column("relatives_seen", sa.Text(), nullable=False),
        sa.Column("model_revision", sa.BigInteger(), nullable=False),
        sa.Column("model_observations", sa.BigInteger(), nullable=False),
        sa.Column("signal", sa.BigInteger(), nullable=False),
        sa.Column("due_since", sa.Double()),
        sa.Column("round_free_at", sa.Double(), nullable=False),
        sa.Column("round_fence", sa.BigInteger(), nullable=False),
        sa.Column("round_failures", sa.BigInteger(), nullable=False),
        sa.Column("round_error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_experiments"),
        sa.UniqueConstraint("name", name="uq_experiments_name"),
        sa.UniqueConstraint("uid", name="uq_experiments_uid"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_experiments_due_since", "experiments", ["due_since"])
    op.create_table(
        "replies",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("status", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_replies"),
    )
    op.create_index("ix_replies_created_at", "replies", ["created_at"])
    op.create_table(
        "retired_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("next_trial_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_retired_names"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("experiment", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
        sa.UniqueConstraint("name", name="uq_tokens_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "definitions",
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("definition_json", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_definitions_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "version", name="pk_definitions"),
    )
    op.create_table(
        "demands",
        sa.Column("id", ID, nullable=False),
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("fixed", sa.JSON(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("short", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_demands_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_demands"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_demands_experiment_id", "demands", ["experiment_id"])
    op.create_table(
        "models",
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.Column("summary", sa.JSON()),
        sa.Column("fitted_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_models_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", name="pk_models"),
    )
    op.create_table(
        "relations",
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("relative_id", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_relations_experiment_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["relative_id"], ["experiments.id"], name="fk_relations_relative_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "relative_id", name="pk_relations"),
    )
    op.create_index("ix_relations_relative_id", "relations", ["relative_id"])
    op.create_table(
        "trials",
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("told_values", sa.JSON()),
        sa.Column("sem", sa.JSON()),
        sa.Column("cost", sa.Double()),
        sa.Column("zero", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("worker", sa.Text()),
        sa.Column("stale", sa.Boolean(), nullable=False),
        sa.Column("suggested_parameters", sa.JSON()),
        sa.Column("last_report", sa.JSON()),
        sa.Column("corrections", sa.JSON(), nullable=False),
        sa.Column("definition_version", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger()),
        sa.Column("score", sa.Double()),
        sa.Column("feasible", sa.Boolean()),
        sa.Column("lease_seconds", sa.Double()),
        sa.Column("lease_expires_at", sa.Double()),
        sa.Column("resumable", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("point_key", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("fallback_reason", sa.Text()),
        sa.Column("observations_seen", sa.BigInteger()),
        sa.Column("predictions", sa.JSON()),
        sa.Column("forecast", sa.JSON()),
        sa.Column("expected_cost", sa.Double()),
        sa.Column("retry_of", sa.BigInteger()),
        sa.Column("retries", sa.BigInteger(), nullable=False),
        sa.Column("user_metadata", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_trials_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment_id", "id", name="pk_trials"),
    )
    op.create_index("ix_trials_experiment_id_point_key", "trials", ["experiment_id", "point_key"])
    op.create_index("ix_trials_experiment_id_score", "trials", ["experiment_id", "score"])
    op.create_index("ix_trials_experiment_id_state_id", "trials", ["experiment_id", "state", "id"])
    op.create_index("ix_trials_lease_expires_at", "trials", ["lease_expires_at"])
    op.create_table(
        "reports",
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("trial_id", sa.BigInteger(), nullable=False),
        sa.Column("step", sa.BigInteger(), nullable=False),
        sa.Column("told_values", sa.JSON(), nullable=False),
        sa.Column("value", sa.Double()),
        sa.ForeignKeyConstraint(
            ["experiment_id", "trial_id"],
            ["trials.experiment_id", "trials.id"],
            name="fk_reports_experiment_id_trial_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("experiment_id", "trial_id", "step", name="pk_reports"),
    )
    op.create_index("ix_reports_experiment_id_step", "reports", ["experiment_id", "step"])
    op.create_table(
        "suggestions",
        sa.Column("id", ID, nullable=False),
        sa.Column("experiment_id", ID, nullable=False),
        sa.Column("revision", sa.BigInteger()),
        sa.Column("tailored", sa.Boolean(), nullable=False),
        sa.Column("demand_id", ID),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("point_key", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("fallback_reason", sa.Text()),
        sa.Column("observations_seen", sa.BigInteger()),
        sa.Column("predictions", sa.JSON()),
        sa.Column("forecast", sa.JSON()),
        sa.Column("expected_cost", sa.Double()),
        sa.Column("retry_of", sa.BigInteger()),
        sa.Column("retries", sa.BigInteger(), nullable=False),
        sa.Column("user_metadata", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["demand_id"], ["demands.id"], name="fk_suggestions_demand_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_suggestions_experiment_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_suggestions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_suggestions_demand_id", "suggestions", ["demand_id"])
    op.create_index("ix_suggestions_experiment_id", "suggestions", ["experiment_id"])
