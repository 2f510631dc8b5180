-- Raises an error whose last line holds its fields as JSON, which cfduck/errors.py decodes into a typed exception. If
-- `message` starts with `parameter`, each interface reformats that name. `hint` is advice for someone with access to the
-- file. `example` is a struct with an argument that would resolve the error, such as {'scale': [1, 10]}; each interface
-- formats it too.
create or replace macro cf_internal.raise_error(code, message, parameter := null, value := null, hint := null, example := null) as
error(concat(
    message, ' ' || hint, E'\nDETAIL: ',
    json_object('code', code, 'parameter', parameter, 'value', value, 'hint', hint, 'example', example)
));
