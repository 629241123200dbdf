CREATE TABLE sessions (token text PRIMARY KEY, email text NOT NULL);
