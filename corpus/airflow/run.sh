# Runs the Dag $1. Trials run side by side, so each gets a copy of the database.
database=$AIRFLOW_HOME/$NAMESPACE.db
[ -e "$database" ] || cp "$AIRFLOW_HOME/airflow.db" "$database"
export AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=sqlite:///$database AIRFLOW__CORE__DAGS_FOLDER=$PWD/dags
exec airflow dags test "$1"
