#define OTHER_NOMEM 9
#define DB_OK 0
#define DB_ERROR 1
#define DB_ERROR_RETRY 513
#define DB_NOMEM 7
#define DB_MISUSE 21
#define DB_OPEN_OK 4

typedef struct db db;

int db_open(const char *path, db **out);
int db_close(db *);
int db_exec(db *, const char *sql, int (*row)(void *, int, char **), void *);
int db_printf(db *, const char *format, ...);
