"""The programs from the outside. CTest sets QUADNET, and QUADNET_MPI and MPIEXEC if there are any."""

import csv
import json
import os
import random
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

QUADNET = os.environ["QUADNET"]
SHARED = Path(__file__).resolve().parents[3] / "shared"


def simulated(rows=120, features=5):
    draw = random.Random(1)
    lines = ["y,site," + ",".join(f"g{j}" for j in range(features))]
    for _ in range(rows):
        x = [draw.gauss(0, 1) for _ in range(features)]
        site = draw.choice(["Oslo", "Lima", "Köln"])
        y = x[0] * x[1] + 2 * x[2] * (site == "Oslo") + draw.gauss(0, 0.3)
        lines.append(",".join([repr(y), site, *map(repr, x)]))
    return "\n".join(lines) + "\n"


class Base(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.out = self.folder / "out.json"
        self.write("t.csv", simulated())

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def run_program(self, arguments, status=0, program=(QUADNET,), **more):
        done = subprocess.run(
            [*program, *shlex.split(arguments)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **more,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def result(self, arguments, **more):
        self.run_program(arguments + " --out out.json", **more)
        return json.loads(self.out.read_text(encoding="utf-8"))

    def refused(self, arguments, cause, **more):
        self.assertIn(cause, self.run_program(arguments, 2, **more).stderr)
        self.assertEqual([*self.folder.glob("*.json"), *self.folder.glob(".quadnet*")], [])


class Program(Base):
    def test_demo_finds_the_truth(self):
        rows = [
            line.split() for line in self.run_program("demo").stdout.splitlines() if line.startswith("  x")
        ]
        self.assertEqual(len(rows), 7)
        for _, truth, found in rows:
            self.assertAlmostEqual(float(truth), float(found), delta=0.2)

    def test_summary_names_the_terms(self):
        self.assertRegex(self.run_program("cv t.csv").stdout, r"(?s)R\^2.*g0:g1.*site=Oslo:g2")

    def test_predict_matches_columns_by_name_and_follows_the_formula(self):
        result = self.result("tune t.csv --repeats 2")
        self.write("new.csv", "g4,g3,g2,g1,g0,note,site\n5,4,3,2,1,any text,Oslo\n")
        header, value = self.run_program("predict out.json new.csv").stdout.split()
        x, m, fit = [0, 0, 1, 1, 2, 3, 4, 5], result["centers"], result["fits"][0]
        expected = fit["intercept"] + sum(c * x[j] for j, c in fit["main"])
        expected += sum(c * (x[j] - m[j]) * (x[k] - m[k]) for j, k, c in fit["pairs"])
        self.assertEqual(header, "prediction")
        self.assertAlmostEqual(float(value), expected, delta=1e-12)
        self.assertFalse([term for term in fit["pairs"] if term[1] < 3])

        self.write("new.csv", "g4,g3,g2,g1,g0,site\n5,4,3,2,1,Rome\n")
        self.assertIn(
            'line 2, column 6 (site): "Rome"', self.run_program("predict out.json new.csv", 2).stderr
        )
        self.write("new.csv", "g4,g3,g2,g0,site\n5,4,3,1,Oslo\n")
        self.assertIn('no column "g1"', self.run_program("predict out.json new.csv", 2).stderr)

    def test_factors_bounds_offsets_and_the_relaxed_fit_agree_with_glmnet(self):
        folder = Path(__file__).with_name("glmnet")
        rows = list(csv.reader((folder / "answers.csv").read_text(encoding="utf-8").splitlines()))
        self.assertEqual(len(rows), 41)
        for options, *theirs in zip(*rows, strict=True):
            with self.subTest(options):
                self.result(
                    f"fit '{folder}/table.csv' --products raw --scaling unit --tolerance 1e-8 {options}"
                )
                ours = self.run_program(f"predict out.json '{folder}/table.csv'").stdout.split()[1:]
                for a, b in zip(ours, theirs, strict=True):
                    self.assertAlmostEqual(float(a), float(b), delta=1e-5)

    def test_bad_input_writes_nothing(self):
        self.refused("fit t.csv --l1 -1 --out out.json", "l1 must")
        self.refused("fit t.csv --out out.json", "--l1 is required")
        self.refused("cv t.csv --folds 121 --out out.json", "more folds")
        self.refused("path missing.csv --out out.json", "missing.csv")
        self.refused("path missing.csv --out no/such/out.json", "cannot write")
        self.refused("path t.csv --device cuda --gpu 9999 --out out.json", "GPU")
        self.refused("path t.csv --out ./t.csv", "overwrite")
        self.assertEqual((self.folder / "t.csv").read_text(encoding="utf-8"), simulated())

    def test_a_full_disk_leaves_no_part_of_a_result(self):
        self.refused(
            "path t.csv --out out.json",
            "cannot write",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        )

    @unittest.skipIf(os.environ.get("QUADNET_SANITIZED"), "sanitizers reserve terabytes")
    def test_a_table_beyond_the_memory_limit_is_refused(self):
        header = b"{'descr': '|i1', 'fortran_order': False, 'shape': (100000, 5000), }"
        (self.folder / "big.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header)
        self.refused(
            "path big.npy",
            "would need 6003 MB",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        )

    def test_a_ridge_on_more_terms_than_memory_holds_is_refused(self):
        self.write("t.csv", simulated(8, 100_000))
        for command in ("fit t.csv --l1 0", "path t.csv --l1 1,0"):
            self.refused(
                command + " --ignore site --l2 1 --out out.json", "5000150000 terms would need 2001 GB"
            )

    def test_no_convergence_exits_3_with_the_result(self):
        self.assertFalse(
            self.result("fit t.csv --l1 1e-4 --max-iterations 1", status=3)["fits"][0]["converged"]
        )

    @unittest.skipUnless(sys.platform == "linux", "it reads /proc")
    def test_ctrl_c_saves_the_finished_fits(self):
        self.write("t.csv", simulated(300, 40))
        command = [
            QUADNET,
            "path",
            "t.csv",
            "--points",
            "1000000",
            "--min-ratio",
            "1e-5",
            "--out",
            "out.json",
        ]
        with subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            # A second of the program's own time, so that a busy machine makes no difference.
            stat = Path(f"/proc/{process.pid}/stat")
            while process.poll() is None and int(stat.read_text().split()[13]) < os.sysconf("SC_CLK_TCK"):
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(120), 130)
        result = json.loads(self.out.read_text(encoding="utf-8"))
        self.assertTrue(result["partial"])
        self.assertEqual({fit["converged"] for fit in result["fits"]}, {True})


class Ranks(Base):
    def ranks(self, count):
        return {"program": (os.environ["MPIEXEC"], "-n", str(count), os.environ["QUADNET_MPI"])}

    def test_ranks_give_the_one_process_scores(self):
        arguments = "cv t.csv --points 6 --l2 0.01 --tolerance 1e-8"
        expected = self.result(arguments)
        for count in (2, 3):
            result = self.result(arguments, **self.ranks(count))
            self.assertEqual(result["rows_per_rank"], [120 // count] * count)
            self.assertAlmostEqual(
                result["fits"][0]["objective"], expected["fits"][0]["objective"], delta=1e-8
            )
            for ours, theirs in zip(result["scores"], expected["scores"], strict=True):
                self.assertAlmostEqual(ours["score"], theirs["score"], delta=1e-6)

    def test_a_rank_without_rows_and_bad_input_on_one_rank(self):
        header = b"{'descr': '<f2', 'fortran_order': False, 'shape': (2, 2), }"
        start = b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + b"\0\0\0\0\0\x40"
        (self.folder / "t.npy").write_bytes(start + b"\0\x7e")  # 0, 0; 2, NaN
        self.refused("fit t.npy --l1 0 --out out.json", "row 2, column 2", **self.ranks(3))
        (self.folder / "t.npy").write_bytes(start + b"\0\x3c")  # 0, 0; 2, 1
        result = self.result("fit t.npy --l1 0", **self.ranks(3))
        self.assertEqual(result["rows_per_rank"], [1, 1, 0])
        self.assertAlmostEqual(result["fits"][0]["main"][0][1], 2)


class PublicTables(Base):
    """Other tools' answers and an independent checker, from a folder `shared` beside the project."""

    def reference(self, name):
        return json.loads((SHARED / "reference" / name).read_text(encoding="utf-8"))

    def test_the_checker_finds_paths_optimal(self):
        cases = [(table, "") for table in ("diabetes", "crime", "nki70", "eyedata")]
        cases += [
            ("tecator", "--min-ratio 1e-5"),
            ("spam", "--family binomial"),
            ("diabetes", "--weights age"),
        ]
        cases += [
            ("tecator", f"--min-ratio 0.1 --solver {solver}") for solver in ("cd", "pgd", "fista", "cbpg")
        ]
        for table, options in cases:
            with self.subTest(table=table, options=options):
                file = SHARED / "data" / f"{table}.csv"
                self.result(f"path '{file}' --points 20 {options}")
                checked = self.run_program(
                    f"'{file}' out.json", program=(sys.executable, "-B", SHARED / "tools/check_fit.py")
                )
                self.assertEqual(checked.stdout, "optimal\n")

    def test_glmnet_is_reproduced_term_for_term(self):
        for name in ("diabetes_centered", "diabetes_raw", "sonar_binomial"):
            reference = self.reference(name + ".json")
            settings = reference["settings"]
            for theirs in reference["fits"]:
                ours = self.result(
                    f"fit '{SHARED}/data/{name.split('_')[0]}.csv' --l1 {theirs['l1']} --l2 {theirs['l2']} --scaling unit "
                    f"--products {settings['products']} --family {settings['family']} --tolerance 1e-7"
                )["fits"][0]
                for a, b in zip(ours["main"] + ours["pairs"], theirs["main"] + theirs["pairs"], strict=True):
                    self.assertEqual(a[:-1], b[:-1])
                    self.assertAlmostEqual(a[-1] / b[-1], 1, delta=2e-3)
                self.assertAlmostEqual(ours["objective"] / theirs["objective"], 1, delta=1e-9)

    def test_the_climbs_of_penalized_are_reproduced(self):
        reference = self.reference("nki70_climb.json")
        for theirs in reference["climbs"]:
            start, step = (",".join(map(str, theirs[key])) for key in ("start", "step"))
            ours = self.result(
                f"tune '{SHARED / reference['table']}' --fold-ids '{SHARED / reference['folds']}' {reference['options']} "
                f"--start {start} --step {step} --gain {theirs['gain']}"
            )
            for key in ("trace", "scores"):
                for a, b in zip(ours[key], theirs[key], strict=True):
                    self.assertEqual((a["l1"], a["l2"]), (b["l1"], b["l2"]))
                    self.assertAlmostEqual(a["score"], b["score"], delta=5e-4)


if __name__ == "__main__":
    if sys.argv[1:] == ["PublicTables"] and not (SHARED / "reference").is_dir():
        sys.exit(77)
    unittest.main()
