import com.sleepycat.je.Database;
import com.sleepycat.je.DatabaseConfig;
import com.sleepycat.je.DatabaseEntry;
import com.sleepycat.je.DatabaseException;
import com.sleepycat.je.Environment;
import com.sleepycat.je.EnvironmentConfig;
import com.sleepycat.je.OperationStatus;
import com.sleepycat.je.StatsConfig;
import com.sleepycat.je.VerifyConfig;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/** Stores RECORDS records in a scattered order, reads them, and deletes half. Its settings are in je.properties. */
public final class Workload {
    private static final int RECORD_BYTES = 300;
    private static final int OPERATIONS_A_REPORT = 100;

    private final Environment environment;
    private final Database database;
    private final boolean keepsStatistics;
    private int operations;

    private Workload(boolean keepsStatistics) throws DatabaseException {
        EnvironmentConfig settings = new EnvironmentConfig();
        settings.setAllowCreate(true);
        settings.setTransactional(true);
        settings.setTxnNoSync(true);
        environment = new Environment(new File("."), settings);
        DatabaseConfig table = new DatabaseConfig();
        table.setAllowCreate(true);
        table.setTransactional(true);
        database = environment.openDatabase(null, "records", table);
        this.keepsStatistics = keepsStatistics;
    }

    /** Multiplying by an odd number shuffles the keys, and makes no two alike. */
    private static DatabaseEntry key(int record) {
        return new DatabaseEntry(ByteBuffer.allocate(4).putInt(record * 0x9E3779B1).array());
    }

    private void done(OperationStatus status) throws DatabaseException {
        if (status != OperationStatus.SUCCESS) {
            throw new IllegalStateException(status.toString());
        }
        if (keepsStatistics && ++operations % OPERATIONS_A_REPORT == 0) {
            environment.getStats(StatsConfig.DEFAULT);
        }
    }

    private void run(int records) throws DatabaseException {
        for (int record = 0; record < records; record++) {
            done(database.put(null, key(record), new DatabaseEntry(new byte[RECORD_BYTES])));
        }
        for (int record = 0; record < records; record++) {
            done(database.get(null, key(record), new DatabaseEntry(), null));
        }
        for (int record = 0; record < records; record += 2) {
            done(database.delete(null, key(record)));
        }
    }

    public static void main(String[] words) throws DatabaseException {
        List<String> flags = Arrays.asList(words);
        Workload workload = new Workload(flags.contains("--statistics"));
        workload.run(Integer.parseInt(System.getenv("RECORDS")));
        boolean isSound = !flags.contains("--verify") || workload.environment.verify(new VerifyConfig(), System.err);
        Runtime.getRuntime().halt(isSound ? 0 : 1); // without closing, which would time the disk
    }
}
