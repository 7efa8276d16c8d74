# Run after the generator: makes STAMP the target of the depfile STAMP.d, and touches it.

file(READ "${STAMP}.d" rule)
string(FIND "${rule}" ": " colon)
string(SUBSTRING "${rule}" ${colon} -1 prerequisites)
# CMake does not know the escapes that only make needs.
string(REGEX REPLACE "\\\\([[*?|])" "\\1" prerequisites "${prerequisites}")
string(REPLACE "$(or =)" "=" prerequisites "${prerequisites}")
string(REGEX REPLACE "([ #])" "\\\\\\1" target "${STAMP}")
string(REPLACE "$" "$$" target "${target}")
file(WRITE "${STAMP}.d" "${target}${prerequisites}")
file(TOUCH "${STAMP}")
