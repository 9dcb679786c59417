# cv.glmnet once per alpha, on a job that peers.py wrote. Usage: Rscript glmnet.R THRESH FOLDER
suppressPackageStartupMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])
settings <- as.list(read.dcf("settings.txt")[1, ])
doParallel::registerDoParallel(cores = as.integer(settings$cores))

thresh <- as.numeric(arguments[1])
# A tight threshold needs more sweeps than the default allows, and running out would cut the path short.
if (thresh < glmnet.control()$thresh) glmnet.control(thresh = thresh, maxit = 1e8)

read_array <- function(name, type = "double", size = 8) {
  path <- paste0(name, ".bin")
  readBin(path, type, file.size(path) / size, size)
}
y <- read_array("y")
penalty <- read_array("penalty")
shape <- c(length(y), length(penalty))
x <- read_array("x")
if (as.logical(settings$sparse)) {
  x <- new("dgCMatrix", i = read_array("indices", "integer", 4), p = read_array("indptr", "integer", 4), x = x, Dim = shape)
} else {
  dim(x) <- shape
}
offset <- read_array("offset")
if (all(offset == 0)) offset <- NULL
if (settings$family == "binomial") y <- cbind(1 - y, y)
alphas <- read_array("alpha")
lambdas <- read_array("lambda")

# The string "gaussian" is quicker, but matches our objective only under standardize_target or for the lasso.
family <- switch(settings$family,
  gaussian = if (as.logical(settings$standardize_target) || all(alphas == 1)) "gaussian" else gaussian(),
  gamma = Gamma("log"),
  tweedie = statmod::tweedie(var.power = as.numeric(settings$power), link.power = 0),
  negative_binomial = MASS::negative.binomial(as.numeric(settings$theta)),
  settings$family
)

best <- Inf
saved <- file("coefficients.bin", "wb")
for (alpha in unique(alphas)) {
  grid <- lambdas[alphas == alpha]
  # glmnet rescales penalty factors to mean 1, which the lambdas undo.
  fit <- cv.glmnet(x, y,
    family = family, weights = read_array("w"), offset = offset, foldid = read_array("fold"),
    alpha = alpha, lambda = grid * mean(penalty), penalty.factor = penalty,
    lower.limits = read_array("lower"), upper.limits = read_array("upper"),
    standardize = all(read_array("standardize") == 1), intercept = as.logical(settings$intercept),
    type.measure = "deviance", parallel = TRUE
  )
  best <- min(best, fit$cvm)
  path <- fit$glmnet.fit
  last <- length(path$lambda)
  for (k in unique(c(seq(1, last, by = as.integer(settings$save_every)), last))) {
    writeBin(unname(c(alpha, grid[k], path$a0[k], path$beta[, k])), saved)
  }
}
close(saved)
cat(format(best, digits = 15))
