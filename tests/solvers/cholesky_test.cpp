#include "quadnet/solvers/cholesky.hpp"

#include <Eigen/Cholesky>

#include "support/catch.hpp"
#include "support/data.hpp"

namespace quadnet::test {

TEST_CASE("the Cholesky factor solves as Eigen's does, also after terms are pinned") {
  const Index size = GENERATE(1, 2, 3, 4, 5, 8, 31, 70);
  const MatrixXd rows = Draw(size).normal(size + 3, size);
  MatrixXd matrix = rows.transpose() * rows;
  VectorXd right = Draw(1).normal(size, 1);
  MatrixXd lower = matrix;
  lower.triangularView<Eigen::StrictlyUpper>().setConstant(NAN);
  detail::Cholesky factor(lower, 0);
  REQUIRE(factor.succeeded());
  for (const Index term : {size / 2, size - 1, Index{0}, size / 3}) {
    const VectorXd expected = matrix.llt().solve(right);
    CHECK((factor.solve(right) - expected).norm() <= 1e-10 * expected.norm());
    factor.pin(term);
    matrix.row(term).setZero();
    matrix.col(term).setZero();
    matrix(term, term) = 1;
    right[term] = 0;
  }
}

TEST_CASE("the Cholesky factor damps a singular matrix, and fails on an indefinite one") {
  const MatrixXd singular = MatrixXd::Ones(6, 6);
  CHECK(!detail::Cholesky(singular, 0).succeeded());
  const detail::Cholesky damped(singular, 1e-20);
  REQUIRE(damped.succeeded());
  CHECK(std::abs(damped.solve(VectorXd::Ones(6)).sum() - 1) < 1e-6);
  CHECK(!detail::Cholesky(singular - 2 * MatrixXd::Identity(6, 6), 1e-10).succeeded());
}

}  // namespace quadnet::test
