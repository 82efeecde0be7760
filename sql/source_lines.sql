-- One row per line of the user's code that a recording saw.
--   line: Its number.
--   line_text: What the line says, with its secrets masked. NULL if the file was edited while the job ran.
select
    run, source_line,
    min(file) as file, min(line) as line, min(function_name) as function_name, min(line_text) as line_text
from stored.source_lines
group by run, source_line
