FROM python:3.15-slim
COPY . /source
RUN pip install --no-cache-dir "/source[serve]" && useradd cfduck && install -d -o cfduck /data
USER cfduck
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["cfduck"]
CMD ["serve", "--host", "0.0.0.0", "--refresh-every", "15m"]
