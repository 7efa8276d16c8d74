# Run after the generator: makes STAMP the target of the depfile STAMP.d, and touches it.

file(READ "${STAMP}.d" rule)
string(FIND "${rule}" ": " colon)
string(SUBSTRING "${rule}" ${colon} -1 prerequisites)
string(REGEX REPLACE "([ #])" "\\\\\\1" target "${STAMP}")
string(REPLACE "$" "$$" target "${target}")
file(WRITE "${STAMP}.d" "${target}${prerequisites}")
file(TOUCH "${STAMP}")
