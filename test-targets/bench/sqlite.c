/* The workload for many contracts on a real library: sqlite ROWS. It takes the same course each time. */
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(int argc, char **argv) {
    char *script = sqlite3_mprintf(
        "CREATE TABLE part(id INTEGER PRIMARY KEY, name TEXT, mass REAL);"
        "CREATE INDEX by_name ON part(name);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "
        "INSERT INTO part SELECT i, printf('part %%d', i * 7919 %% 100003), i / 4.0 FROM n;"
        "UPDATE part SET mass = mass * 2 WHERE name LIKE '%%1_';"
        "SELECT count(*), sum(a.mass) FROM part a JOIN part b ON a.name = b.name AND b.id < 100000;"
        "SELECT id %% 5, max(name), avg(mass) FROM part GROUP BY 1;"
        "DELETE FROM part WHERE id %% 3 = 0; SELECT count(*) FROM part",
        argc > 1 ? atoi(argv[1]) : 1000);
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    return sqlite3_exec(database, script, print_row, NULL, NULL);
}
