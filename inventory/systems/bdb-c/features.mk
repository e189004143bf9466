# Builds the workload on Berkeley DB with just the FEATURES given, from a tree that was configured once with all.
# It does what configure would: a feature that is left out has its objects replaced by stubs.

without = $(if $(filter -DHAVE_$1,$(FEATURES)),,yes)

ifneq ($(call without,CRYPTO),)
override CRYPTO_OBJS = crypto_stub.o
endif
ifneq ($(call without,HASH),)
override HASH_OBJS = hash_stub.o
override HASH_VRFY_OBJS =
endif
ifneq ($(call without,REPLICATION),)
override REP_OBJS = rep_stub.o
override REPMGR_OBJS = repmgr_stub.o
else
THREADS = -DHAVE_REPLICATION_THREADS
endif
ifneq ($(call without,VERIFY),)
override BTREE_VRFY_OBJS = db_vrfy_stub.o
override LOG_VRFY_OBJS = log_verify_stub.o
override HASH_VRFY_OBJS =
override HEAP_VRFY_OBJS =
override QUEUE_VRFY_OBJS =
endif

# The source defines a function under a name that compilers have since taken.
FLAGS = $(OPTIMIZE) -w $(CPPFLAGS) $(FEATURES) $(THREADS) -D__atomic_compare_exchange=db_compare_exchange
override CC = cc
override topdir = db
override builddir = db
override CFLAGS = -c $(FLAGS) -include common.h

include db/Makefile

# Most of a file's time would go to the headers that all of them read.
common.h.gch:
	printf '#include "db_config.h"\n#include "db_int.h"\n' > common.h
	$(CC) $(FLAGS) common.h

$(C_OBJS): | common.h.gch

workload: workload.c $(C_OBJS)
	$(CC) $(FLAGS) -o $@ $^ -lpthread
	rm $(C_OBJS) common.h common.h.gch
