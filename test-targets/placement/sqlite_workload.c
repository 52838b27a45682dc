/* Exercises SQLite without files, clocks or randomness, so that every run takes the same course. */
#include <stdio.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
    (void)unused, (void)names;
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

int main(void) {
    const char *statements[] = {
        "CREATE TABLE part(id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, mass REAL CHECK (mass > 0))",
        "CREATE TABLE use(part REFERENCES part(id), count INT DEFAULT 1); CREATE INDEX by_part ON use(part, count)",
        "CREATE TRIGGER used AFTER INSERT ON part WHEN new.id % 3 BEGIN INSERT INTO use VALUES (new.id, new.id % 7); END",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60) "
        "INSERT INTO part SELECT i, printf('part %03d', i * 37 % 101), i / 4.0 FROM n",
        "BEGIN; UPDATE part SET mass = mass * 2 WHERE name LIKE '%1_'; DELETE FROM use WHERE count IN (0, 2); COMMIT",
        "SELECT count, sum(mass), max(name) FROM part LEFT JOIN use ON part = id GROUP BY 1 HAVING count(*) > 2 ORDER BY 2",
        "SELECT upper(name), rank() OVER (ORDER BY mass DESC) FROM part WHERE id BETWEEN 5 AND 9",
        "SELECT json_group_array(id) FROM part WHERE NOT EXISTS (SELECT 1 FROM use WHERE part = id)",
        "INSERT INTO part VALUES (1, 'twice', 1)",
        "SELECT FROM",
        "ALTER TABLE use ADD COLUMN note TEXT; DROP TRIGGER used; PRAGMA integrity_check",
    };
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++)
        if (sqlite3_exec(database, statements[i], print_row, NULL, NULL) != SQLITE_OK)
            printf("error: %s\n", sqlite3_errmsg(database));
    return sqlite3_close(database);
}
