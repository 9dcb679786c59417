# Writes the files of this folder, from within it: Rscript write.R
frame <- data.frame(
  id = 1:4, area = c("Zürich", NA, 'the "old" town', "NA"), cost = c(1234.5, NA, 0.25, 1e5),
  fuel = factor(c("Diesel", "Petrol", NA, "Diesel")), garage = c(TRUE, FALSE, NA, TRUE),
  start = as.Date(c("2024-02-01", NA, "9999-12-31", "2024-01-01")), claims = c(0L, NA, 2L, 1L)
)
write.table(frame, "table.txt")
write.table(frame, "table.tsv", sep = "\t")
write.csv(frame, "table.csv")
saveRDS(frame, "frame.rds")
saveRDS(structure(frame, class = c("tbl_df", "tbl", "data.frame")), "tibble.rds", compress = "xz")
saveRDS(data.frame(seen = as.POSIXct("2024-07-01 00:30", tz = "Europe/Zurich")), "times.rds")
saveRDS(rep(c(1, 2, 3), 80), "folds.rds")
save(frame, file = "workspace.RData")
