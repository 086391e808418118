# Writes table.csv, and glmnet's predictions on its stored design to answers.csv. Run it in this
# folder. Each column of the answers is named by the quadnet options that should reproduce it.
suppressMessages(library(glmnet))
set.seed(1)
x <- matrix(round(rnorm(160), 2), 40, dimnames = list(NULL, c("a", "b", "c", "d")))
shift <- round(rnorm(40, sd = 0.3), 2)
y <- rpois(40, exp(1 + shift + 0.5 * x[, 1] - 0.4 * x[, 2] + 0.4 * x[, 3] * x[, 4]))
write.csv(data.frame(y, shift, x), "table.csv", row.names = FALSE, quote = FALSE)

pairs <- which(upper.tri(diag(4), diag = TRUE), arr.ind = TRUE)
z <- cbind(x, x[, pairs[, 1]] * x[, pairs[, 2]])
fit <- function(lambda, ...) {
  glmnet(z, y, lambda = lambda * c(4, 2, 1), control = list(thresh = 1e-20, maxit = 1e8), ...)
}
last <- function(model, ...) predict(model, z, type = "response", ...)[, 3]

factors <- c(0, 3, 0.5, rep(1, 11))
answers <- list(
  # glmnet divides the factors by their mean.
  "--ignore shift --l1 0.3 --penalty-factor a=0,b=3,c=0.5" =
    last(fit(0.3 * mean(factors), penalty.factor = factors)),
  "--ignore shift --l1 0.1 --lower -0.2 --upper 0.6" =
    last(fit(0.1, lower.limits = -0.2, upper.limits = 0.6)),
  "--ignore shift --l1 0.1 --non-negative" = last(fit(0.1, lower.limits = 0)),
  "--offset shift --l1 0.2" = last(fit(0.2, offset = shift), newoffset = shift),
  "--offset shift --l1 0.1 --l2 0.3 --family poisson" =
    last(fit(0.4, alpha = 0.25, family = "poisson", offset = shift), newoffset = shift),
  "--ignore shift --l1 0.3 --debias relaxed --relaxation 0.75" =
    last(glmnet(z, y, lambda = c(1.2, 0.6, 0.3), relax = TRUE, control = list(thresh = 1e-20)), gamma = 0.25)
)
write.csv(signif(data.frame(answers, check.names = FALSE), 9), "answers.csv", row.names = FALSE)
