/* Stores RECORDS records in a scattered order, in transactions, and reads them back in another order. */
#include <db.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_BYTES = 500, RECORDS_A_TRANSACTION = 50 };

static void check(int code, const char *what) {
    if (code) {
        fprintf(stderr, "%s: %s\n", what, db_strerror(code));
        exit(1);
    }
}

/* Multiplying by an odd number shuffles the keys, and makes no two alike. */
static unsigned key_of(unsigned record) { return record * 2654435761u; }

static DB_ENV *open_environment(unsigned cache_mb) {
    DB_ENV *env;
    check(db_env_create(&env, 0), "create");
    check(env->set_cachesize(env, 0, cache_mb << 20, 1), "cache size");
    check(env->set_flags(env, DB_TXN_NOSYNC, 1), "no sync");
    check(env->log_set_config(env, DB_LOG_IN_MEMORY, 1), "log in memory");
    check(env->set_lg_bsize(env, 16 << 20), "log size");
    unsigned parts = DB_INIT_MPOOL | DB_INIT_LOCK | DB_INIT_LOG | DB_INIT_TXN;
    check(env->open(env, ".", DB_CREATE | DB_PRIVATE | parts, 0), "open the environment");
    return env;
}

static void store(DB_ENV *env, DB *db, unsigned records) {
    char bytes[RECORD_BYTES];
    for (unsigned record = 0; record < records;) {
        DB_TXN *transaction;
        check(env->txn_begin(env, NULL, &transaction, 0), "begin");
        for (int k = 0; k < RECORDS_A_TRANSACTION && record < records; k++, record++) {
            unsigned number = key_of(record);
            memset(bytes, (char)record, sizeof bytes);
            DBT key = {.data = &number, .size = sizeof number}, value = {.data = bytes, .size = sizeof bytes};
            check(db->put(db, transaction, &key, &value, 0), "put");
        }
        check(transaction->commit(transaction, 0), "commit");
    }
}

static void read_back(DB *db, unsigned records) {
    for (unsigned record = records; record--;) {
        unsigned number = key_of(record);
        DBT key = {.data = &number, .size = sizeof number}, value = {0};
        check(db->get(db, NULL, &key, &value, 0), "get");
        check(*(char *)value.data == (char)record ? 0 : DB_VERIFY_BAD, "compare");
    }
}

int main(int count, char **words) {
    int records = getenv("RECORDS") ? atoi(getenv("RECORDS")) : 0;
    if (count != 3 || records < 1) {
        fputs("usage: RECORDS=N workload PAGE_KB CACHE_MB\n", stderr);
        return 2;
    }
    DB_ENV *env = open_environment(atoi(words[2]));
    DB *db;
    check(db_create(&db, env, 0), "create");
    check(db->set_pagesize(db, atoi(words[1]) << 10), "page size");
    check(db->open(db, NULL, "records.db", NULL, DB_BTREE, DB_CREATE | DB_AUTO_COMMIT, 0), "open");
    store(env, db, records);
    read_back(db, records);
    return 0; /* without closing, which would time the disk */
}
